package gitea

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
)

// Handler implements forge.Host. Each clone, fetch and push starts by taking in
// what is new on Gitea. If Gitea is away, reads go on and pushes are refused.
func (h *Host) Handler(gate forge.Gate) http.Handler {
	front := h.Host.Handler(relay{gate, h})
	mux := http.NewServeMux()
	mux.Handle("/", front)
	mux.HandleFunc("GET /{namespace}/{repo}/info/refs", func(w http.ResponseWriter, r *http.Request) {
		project, ours := strings.CutPrefix(r.PathValue("namespace"), forge.Namespace(""))
		repo := forge.Repo{Project: project, Alias: strings.TrimSuffix(r.PathValue("repo"), ".git")}
		_, token, _ := r.BasicAuth()
		if _, err := gate.Admit(repo, token); ours && err == nil {
			Briefly(r.Context(), func(ctx context.Context) error { return h.Refresh(ctx, repo, gate) })
		}
		front.ServeHTTP(w, r)
	})
	return mux
}

// A relay passes each push that the Gate accepts on to Gitea, before the front's
// refs move. The front follows every Judge that succeeds with Landed.
type relay struct {
	forge.Gate
	host *Host
}

func (r relay) Judge(push forge.Push) error {
	ctx, line := context.Background(), r.host.line(push.Repo)
	line.pushing.Lock()
	if err := r.Gate.Judge(push); err != nil {
		line.pushing.Unlock()
		return err
	}
	t, err := r.host.open(ctx, push.Repo)
	if err == nil {
		if err = t.forward(ctx, push.Objects, sending{push, true}); err == nil {
			return nil
		}
		line.moving.Unlock()
	}
	defer line.pushing.Unlock()
	r.Rejected(push, err.Error())
	_, landedErr := r.Gate.Landed(ctx, forge.Push{Repo: push.Repo, Actor: push.Actor})
	return errors.Join(err, landedErr)
}

func (r relay) Landed(ctx context.Context, push forge.Push) (string, error) {
	line := r.host.line(push.Repo)
	defer line.pushing.Unlock()
	t, err := r.host.read(line, push.Repo)
	if err == nil {
		err = t.arrived()
	}
	line.moving.Unlock()
	if err != nil {
		log.Print(err) // Refresh finds that nothing is left to finish
	}
	return r.Gate.Landed(ctx, push)
}

// Move implements forge.Host. Gitea's protection is read back first.
func (h *Host) Move(ctx context.Context, repo forge.Repo, updates ...forge.Update) error {
	if len(onlyShared(updates)) == 0 {
		return h.Host.Move(ctx, repo, updates...)
	}
	ctx = context.WithoutCancel(ctx)
	return h.with(ctx, repo, func(t *twin) error {
		var checks []forge.Update
		for _, u := range updates {
			checks = append(checks, forge.Update{Ref: u.Ref, Old: u.Old, New: u.Old})
		}
		if err := h.Host.Move(ctx, repo, checks...); err != nil {
			return err
		}
		if err := t.guard(ctx, t.Guarded); err != nil {
			return err
		}
		if err := t.forward(ctx, h.Local(repo), sending{Push: forge.Push{Repo: repo, Updates: updates}}); err != nil {
			return err
		}
		if err := h.Host.Move(ctx, repo, updates...); err != nil {
			return err
		}
		return t.arrived()
	})
}

// forward has Gitea take updates. The intent is written first, so that Refresh
// can finish in front what a crash or a lost reply left done only on Gitea.
func (t *twin) forward(ctx context.Context, objects git.Repo, s sending) error {
	updates := onlyShared(s.Updates)
	switch {
	case len(updates) == 0:
		return nil
	case t.Sent != nil || t.Term != t.host.options.Term:
		return fmt.Errorf("an earlier change to %s is not confirmed by Gitea: `dim forge sync` finishes it, or says why not", t.name())
	}
	// Without an answer now, an intent would only stand in the next push's way.
	if _, err := get[User](ctx, t.api, "/user"); err != nil {
		return err
	}
	t.Sent = &s
	if err := t.save(); err != nil {
		return err
	}
	pushErr := t.push(ctx, objects, updates)
	if pushErr == nil {
		return nil
	}
	theirs, err := t.theirs(ctx)
	if err != nil {
		return fmt.Errorf("%w\nIf Gitea took it after all, dim will follow once Gitea answers", pushErr)
	}
	if !slices.ContainsFunc(updates, func(u forge.Update) bool { return theirs[u.Ref] != u.New }) {
		return nil // only the reply was lost
	}
	if i := slices.IndexFunc(updates, func(u forge.Update) bool { return theirs[u.Ref] != u.Old && theirs[u.Ref] != u.New }); i >= 0 {
		pushErr = refusal.New("%s has moved on Gitea meanwhile: look at it again, and retry", forge.Short(updates[i].Ref))
	}
	if slices.ContainsFunc(updates, func(u forge.Update) bool { return u.Old != u.New && theirs[u.Ref] == u.New }) {
		return pushErr // some batches went through, and the front must follow them
	}
	return errors.Join(pushErr, t.arrived())
}

// arrived notes that nothing is under way.
func (t *twin) arrived() error {
	if t.Sent == nil {
		return nil
	}
	t.Sent = nil
	return t.save()
}
