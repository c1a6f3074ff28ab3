package gitea

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"slices"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
)

// Handler implements forge.Host. Each clone, fetch and push starts by taking in
// what is new on Gitea. If Gitea is away, reads go on and pushes are refused.
func (h *Host) Handler(gate forge.Gate) http.Handler {
	local := h.Host.Handler(forwardingGate{gate, h})
	mux := http.NewServeMux()
	mux.Handle("/", local)
	mux.HandleFunc("GET /{namespace}/{repo}/info/refs", func(w http.ResponseWriter, r *http.Request) {
		repo, token, err := forge.RepoOf(r)
		if err == nil {
			_, err = gate.Admit(repo, token)
		}
		if err == nil {
			WaitBriefly(r.Context(), func(ctx context.Context) error { return h.Refresh(ctx, repo, gate) })
		}
		local.ServeHTTP(w, r)
	})
	return mux
}

// A forwardingGate passes each push that the Gate accepts on to Gitea, before the local
// refs move. A Judge that succeeds keeps its locks, and Landed releases them.
type forwardingGate struct {
	forge.Gate
	host *Host
}

func (g forwardingGate) Judge(push forge.Push) error {
	ctx, locks := context.Background(), g.host.repos.Of(push.Repo)
	locks.pushing.Lock()
	if err := g.Gate.Judge(push); err != nil {
		locks.pushing.Unlock()
		return err
	}
	r, err := g.host.open(ctx, push.Repo)
	if err == nil {
		if err = r.forward(ctx, push.Objects, pendingPush{push, true}); err == nil {
			return nil
		}
		locks.moving.Unlock()
	}
	defer locks.pushing.Unlock()
	g.Rejected(push, err.Error())
	_, landedErr := g.Gate.Landed(ctx, forge.Push{Repo: push.Repo, Actor: push.Actor})
	return errors.Join(err, landedErr)
}

func (g forwardingGate) Landed(ctx context.Context, push forge.Push) (string, error) {
	locks := g.host.repos.Of(push.Repo)
	defer locks.pushing.Unlock()
	r, err := g.host.read(push.Repo)
	if err == nil {
		err = r.clearPending()
	}
	locks.moving.Unlock()
	if err != nil {
		log.Print(err) // Refresh finds that nothing is left to finish
	}
	return g.Gate.Landed(ctx, push)
}

// Move implements forge.Host. Gitea's protection is read back first.
func (h *Host) Move(ctx context.Context, repo forge.Repo, updates ...forge.Update) error {
	if len(onlyShared(updates)) == 0 {
		return h.Host.Move(ctx, repo, updates...)
	}
	ctx = context.WithoutCancel(ctx)
	return h.with(ctx, repo, func(r *replica) error {
		var checks []forge.Update
		for _, u := range updates {
			checks = append(checks, forge.Update{Ref: u.Ref, Old: u.Old, New: u.Old})
		}
		if err := h.Host.Move(ctx, repo, checks...); err != nil {
			return err
		}
		if err := r.setProtection(ctx, r.Protected); err != nil {
			return err
		}
		if err := r.forward(ctx, h.Local(repo), pendingPush{Push: forge.Push{Repo: repo, Updates: updates}}); err != nil {
			return err
		}
		if err := h.Host.Move(ctx, repo, updates...); err != nil {
			return err
		}
		return r.clearPending()
	})
}

// forward has Gitea take updates. The intent is written first, so that Refresh
// can finish locally what a crash or a lost reply left done only on Gitea.
func (r *replica) forward(ctx context.Context, objects git.Repo, s pendingPush) error {
	updates := onlyShared(s.Updates)
	switch {
	case len(updates) == 0:
		return nil
	case r.Sent != nil || r.Epoch != r.host.options.Epoch:
		return fmt.Errorf("an earlier change to %s is not confirmed by Gitea: `dim forge sync` finishes it, or says why not", r.name())
	}
	// If Gitea is down, fail before the intent is written, which would block the next push.
	if _, err := get[User](ctx, r.api, "/user"); err != nil {
		return err
	}
	r.Sent = &s
	if err := r.save(); err != nil {
		return err
	}
	pushErr := r.push(ctx, objects, updates)
	if pushErr == nil {
		return nil
	}
	remoteRefs, err := r.remoteRefs(ctx)
	if err != nil {
		return fmt.Errorf("%w\nIf Gitea took it after all, dim will follow once Gitea answers", pushErr)
	}
	if !slices.ContainsFunc(updates, func(u forge.Update) bool { return remoteRefs[u.Ref] != u.New }) {
		return nil // only the reply was lost
	}
	if i := slices.IndexFunc(updates, func(u forge.Update) bool { return remoteRefs[u.Ref] != u.Old && remoteRefs[u.Ref] != u.New }); i >= 0 {
		pushErr = refusal.New("%s has moved on Gitea meanwhile: look at it again, and retry", forge.Short(updates[i].Ref))
	}
	if slices.ContainsFunc(updates, func(u forge.Update) bool { return u.Old != u.New && remoteRefs[u.Ref] == u.New }) {
		return pushErr // some batches went through, and the local refs must follow them
	}
	saveErr := r.clearPending()
	return errors.Join(pushErr, saveErr)
}

// clearPending records that no push is pending.
func (r *replica) clearPending() error {
	if r.Sent == nil {
		return nil
	}
	r.Sent = nil
	return r.save()
}
