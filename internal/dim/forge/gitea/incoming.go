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

// readTimeout is how long a read waits for the latest changes from Gitea.
const readTimeout = 15 * time.Second

// WaitBriefly waits a while for refresh, which then goes on in the background. The
// caller can do without it, as no ref moves unless Gitea agrees.
func WaitBriefly(ctx context.Context, refresh func(context.Context) error) {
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
	case <-time.After(readTimeout):
	}
}

// Resume finishes locally what a crash left done only on Gitea. It asks
// nothing of Gitea if nothing was under way.
func (h *Host) Resume(ctx context.Context, repo forge.Repo) error {
	if r, err := h.read(repo); err != nil || r.Sent == nil {
		return err
	}
	return h.with(ctx, repo, func(r *replica) error {
		_, err := r.finish(ctx)
		return err
	})
}

// finish applies locally the part of a pending push that Gitea took, and returns that part.
func (r *replica) finish(ctx context.Context) (pendingPush, error) {
	if r.Sent == nil {
		return pendingPush{}, nil
	}
	found, err := r.differences(ctx)
	if err != nil {
		return pendingPush{}, err
	}
	done := *r.Sent
	done.Updates = slices.DeleteFunc(slices.Clone(done.Updates), func(u forge.Update) bool {
		return !slices.Contains(found, forge.Update{Ref: u.Ref, Old: u.Old, New: u.New})
	})
	if err := r.fetch(ctx, done.Updates...); err != nil {
		return pendingPush{}, err
	}
	if err := r.host.Host.Move(ctx, r.repo, done.Updates...); err != nil {
		return pendingPush{}, err
	}
	return done, r.clearPending()
}

// Refresh shows gate each ref that people have changed on Gitea, as a push.
// What it accepts is applied locally, and what its rules refuse is reverted on Gitea.
func (h *Host) Refresh(ctx context.Context, repo forge.Repo, gate forge.Gate) error {
	locks := h.repos.Of(repo)
	locks.pushing.Lock()
	defer locks.pushing.Unlock()
	var found []forge.Update
	var late pendingPush
	fetched := false
	err := h.with(ctx, repo, func(r *replica) (err error) {
		if r.Epoch != h.options.Epoch {
			return fmt.Errorf("%s is not on Gitea yet: run `dim forge sync`", r.name())
		}
		if late, err = r.finish(ctx); err != nil {
			return err
		}
		if found, err = r.differences(ctx); err != nil || len(found) == 0 {
			return err
		}
		fetched = r.fetch(ctx, found...) == nil
		// A replica that was replaced by another repository says nothing about ours.
		return r.reconcile(ctx)
	})
	if late.Judged && len(late.Updates) > 0 {
		_, landedErr := gate.Landed(context.WithoutCancel(ctx), late.Push)
		err = errors.Join(err, landedErr)
	}
	if err != nil {
		return err
	}
	for _, update := range found {
		if failure := h.importUpdate(ctx, repo, gate, update, fetched); failure != nil {
			err = errors.Join(err, fmt.Errorf("take %s from Gitea: %w", forge.Short(update.Ref), failure))
		}
	}
	return err
}

// importUpdate has the Gate judge one ref that moved on Gitea.
func (h *Host) importUpdate(ctx context.Context, repo forge.Repo, gate forge.Gate, update forge.Update, fetched bool) error {
	// Gitea does not say who pushed.
	push := forge.Push{Repo: repo, Actor: forge.Actor{Account: "gitea", ID: "gitea"}}
	accepted := false
	err := h.with(ctx, repo, func(r *replica) error {
		// If the refs could not be fetched together, one ref's malformed objects must not hold up the others.
		if !fetched {
			if err := r.fetch(ctx, update); err != nil {
				return err
			}
		}
		local := h.Local(repo)
		update.Forced = update.IsForced(ctx, local)
		if !r.refused[update] {
			err := gate.Judge(forge.Push{Repo: repo, Actor: push.Actor, Updates: []forge.Update{update}, Objects: local})
			if err == nil {
				accepted = true
				return r.accept(ctx, update, &push)
			}
			if _, byRules := errors.AsType[*forge.Refused](err); !byRules {
				return err
			}
		}
		// The refusal is remembered, so that it is logged once however often reverting fails.
		r.refused[update] = true
		if err := r.revert(ctx, update); err != nil {
			return err
		}
		delete(r.refused, update)
		return nil
	})
	if accepted {
		_, landedErr := gate.Landed(context.WithoutCancel(ctx), push)
		err = errors.Join(err, landedErr)
	}
	return err
}

// accept applies an update from Gitea locally, and adds it to landed.
func (r *replica) accept(ctx context.Context, update forge.Update, landed *forge.Push) error {
	if err := r.downloadLFS(ctx, update.New); err != nil {
		return err
	}
	if err := r.host.Host.Move(ctx, r.repo, update); err != nil {
		return err
	}
	landed.Updates = append(landed.Updates, update)
	return nil
}
