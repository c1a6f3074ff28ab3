package gitea

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"paddock/internal/dim/forge"
)

// readPatience is how long a read waits for news from Gitea.
const readPatience = 15 * time.Second

// people is whoever pushes straight to Gitea, which does not say who it was.
func people() forge.Actor { return forge.Actor{Account: "gitea", ID: "gitea"} }

// Briefly waits a while for refresh, which then goes on by itself. The caller
// can do without it, as no ref moves unless Gitea agrees.
func Briefly(ctx context.Context, refresh func(context.Context) error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := refresh(context.WithoutCancel(ctx)); err != nil {
			log.Printf("%q", err)
		}
	}()
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(readPatience):
	}
}

// Resume finishes in front what a crash left done only on Gitea. It asks
// nothing of Gitea if nothing was under way.
func (h *Host) Resume(ctx context.Context, repo forge.Repo) error {
	if t, err := h.read(nil, repo); err != nil || t.Sent == nil {
		return err
	}
	return h.with(ctx, repo, func(t *twin) error {
		_, err := t.finish(ctx)
		return err
	})
}

// finish returns the part of what was sent that it had to complete.
func (t *twin) finish(ctx context.Context) (sending, error) {
	if t.Sent == nil {
		return sending{}, nil
	}
	found, err := t.differences(ctx)
	if err != nil {
		return sending{}, err
	}
	done := *t.Sent
	done.Updates = slices.DeleteFunc(slices.Clone(done.Updates), func(u forge.Update) bool {
		return !slices.Contains(found, forge.Update{Ref: u.Ref, Old: u.Old, New: u.New})
	})
	if err := t.fetch(ctx, done.Updates...); err != nil {
		return sending{}, err
	}
	if err := t.take(ctx, done.Updates...); err != nil {
		return sending{}, err
	}
	return done, t.arrived()
}

// take moves the front's refs.
func (t *twin) take(ctx context.Context, updates ...forge.Update) error {
	return t.host.Host.Move(ctx, t.repo, updates...)
}

// Refresh shows gate each ref that people have changed on Gitea, as a push.
// What it accepts comes to the front, and what its rules refuse is put back.
func (h *Host) Refresh(ctx context.Context, repo forge.Repo, gate forge.Gate) error {
	line := h.line(repo)
	line.pushing.Lock()
	defer line.pushing.Unlock()
	var found []forge.Update
	var late sending
	fetched := false
	err := h.with(ctx, repo, func(t *twin) (err error) {
		if t.Term != h.options.Term {
			return fmt.Errorf("%s is not on Gitea yet: run `dim forge sync`", t.name())
		}
		if late, err = t.finish(ctx); err != nil {
			return err
		}
		if found, err = t.differences(ctx); err != nil || len(found) == 0 {
			return err
		}
		fetched = t.fetch(ctx, found...) == nil
		// A twin that was replaced by another repository says nothing about ours.
		return t.establish(ctx)
	})
	if late.Judged && len(late.Updates) > 0 {
		_, landedErr := gate.Landed(context.WithoutCancel(ctx), late.Push)
		err = errors.Join(err, landedErr)
	}
	if err != nil {
		return err
	}
	for _, update := range found {
		if failure := h.consider(ctx, repo, gate, update, fetched); failure != nil {
			err = errors.Join(err, fmt.Errorf("take %s from Gitea: %w", forge.Short(update.Ref), failure))
		}
	}
	return err
}

func (h *Host) consider(ctx context.Context, repo forge.Repo, gate forge.Gate, update forge.Update, fetched bool) error {
	push, accepted := forge.Push{Repo: repo, Actor: people()}, false
	err := h.with(ctx, repo, func(t *twin) error {
		// One ref's malformed objects must not hold up the others.
		if !fetched {
			if err := t.fetch(ctx, update); err != nil {
				return err
			}
		}
		local := h.Local(repo)
		if update.Old != "" && update.New != "" {
			forward, _ := local.IsAncestor(ctx, update.Old, update.New)
			update.Forced = !forward
		}
		if !t.refused[update] {
			err := gate.Judge(forge.Push{Repo: repo, Actor: push.Actor, Updates: []forge.Update{update}, Objects: local})
			if accepted = err == nil; accepted {
				if err := t.downloadLFS(ctx, update.New); err != nil {
					return err
				}
				if err = t.take(ctx, update); err == nil {
					push.Updates = []forge.Update{update}
				}
			}
			if _, byRules := errors.AsType[*forge.Refused](err); !byRules {
				return err
			}
		}
		t.refused[update] = true
		if err := t.putBack(ctx, update); err != nil {
			return err
		}
		delete(t.refused, update)
		return nil
	})
	if accepted {
		_, landedErr := gate.Landed(context.WithoutCancel(ctx), push)
		err = errors.Join(err, landedErr)
	}
	return err
}
