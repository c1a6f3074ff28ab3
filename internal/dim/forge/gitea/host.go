// Package gitea is the Git host for teams. Gitea cannot express dim's push rules,
// so clients still talk to the embedded host, which has a whole copy of each
// repository: the local one. A local ref moves only once Gitea has taken the move,
// and what people push straight to Gitea is judged by the same Gate when it is found.
package gitea

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/state"
)

// Options say which Gitea a Host uses.
type Options struct {
	Login
	// Dir holds the Host's records.
	Dir string
	// Owner marks this installation's organisations.
	Owner string
	// Epoch changes whenever the repositories were used without Gitea, after
	// which they are copied there afresh.
	Epoch string
	// Ready, if set, waits for a server that is starting.
	Ready func(context.Context) error
}

// A Host keeps each repository both on Gitea and locally.
type Host struct {
	forge.Host // keeps the local repositories
	options    Options
	repos      forge.PerRepo[repoState]
}

// A repoState orders the work on one repository.
type repoState struct {
	pushing sync.Mutex // locked from Judge until Landed has returned
	// moving is locked while we make Gitea's refs differ from the local ones, and
	// guards the maps. It is never locked during Landed, which may call Move.
	moving   sync.Mutex
	uploaded map[string]bool       // LFS objects
	refused  map[forge.Update]bool // by the Gate, and not yet reverted
}

// New returns a Host that keeps the repositories of local on a Gitea server too.
func New(local forge.Host, options Options) *Host {
	return &Host{Host: local, options: options}
}

// Login returns dim's login, once the server is up.
func (h *Host) Login(ctx context.Context) (Login, error) {
	if h.options.Ready == nil {
		return h.options.Login, nil
	}
	return h.options.Login, h.options.Ready(ctx)
}

// A record ties a repository to its replica on Gitea.
type record struct {
	Version state.Version `json:"schemaVersion"`
	// Key is in the replica's description, and is new with each replica.
	Key string `json:"key"`
	// Epoch is the one in which all local refs were copied to the replica.
	Epoch     string   `json:"term,omitempty"`
	Protected []string `json:"guarded"` // the patterns of the protected branches
	// Sent went to Gitea, and may not have been applied locally.
	Sent *pendingPush `json:"sent,omitempty"`
}

type pendingPush struct {
	forge.Push
	Judged bool `json:"judged"` // it came from a client's push, and not from Move
}

// Dir is the folder of all records about a repository's replica.
func (h *Host) Dir(repo forge.Repo) string {
	return filepath.Join(h.options.Dir, repo.Project, repo.Alias)
}

// A replica is a repository's copy on Gitea. Whoever uses one has locked moving.
type replica struct {
	*repoState
	record
	host *Host
	api  Login
	repo forge.Repo
}

// open returns a replica with moving locked.
func (h *Host) open(ctx context.Context, repo forge.Repo) (*replica, error) {
	if _, err := h.Login(ctx); err != nil {
		return nil, err
	}
	shared := h.repos.Of(repo)
	shared.moving.Lock()
	if shared.uploaded == nil {
		shared.uploaded, shared.refused = map[string]bool{}, map[forge.Update]bool{}
	}
	r, err := h.read(repo)
	if err != nil {
		shared.moving.Unlock()
	}
	return r, err
}

func (h *Host) read(repo forge.Repo) (r *replica, err error) {
	r = &replica{repoState: h.repos.Of(repo), host: h, api: h.options.Login, repo: repo}
	if r.record, err = state.ReadJSON[record](r.path()); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return r, err
}

func (h *Host) with(ctx context.Context, repo forge.Repo, use func(*replica) error) error {
	r, err := h.open(ctx, repo)
	if err != nil {
		return err
	}
	defer r.moving.Unlock()
	return use(r)
}

func (r *replica) path() string { return filepath.Join(r.host.Dir(r.repo), "twin.json") }

func (r *replica) save() error { return state.WriteJSON(r.path(), r.record) }

func (r *replica) name() string { return forge.Namespace(r.repo.Project) + "/" + r.repo.Alias }

// Ensure implements forge.Host. Local refs that exist already go to Gitea.
func (h *Host) Ensure(ctx context.Context, repo forge.Repo) error {
	if err := h.Host.Ensure(ctx, repo); err != nil {
		return err
	}
	return h.with(ctx, repo, func(r *replica) error { return r.reconcile(ctx) })
}

// Verify reads back a repository's settings and protection on Gitea, and
// restores what was changed, or deleted. It returns the replica's key.
func (h *Host) Verify(ctx context.Context, repo forge.Repo) (key string, err error) {
	err = h.with(ctx, repo, func(r *replica) error {
		if r.Key == "" { // it was never created, or is being deleted
			return fmt.Errorf("%s is not on Gitea: run `dim forge use gitea` again", r.name())
		}
		err := r.reconcile(ctx)
		key = r.Key
		return err
	})
	return key, err
}

func (h *Host) SetDefault(ctx context.Context, repo forge.Repo, ref string) error {
	return h.with(ctx, repo, func(r *replica) error {
		if err := h.Host.SetDefault(ctx, repo, ref); err != nil {
			return err
		}
		return r.reconcile(ctx)
	})
}

func (h *Host) Delete(repo forge.Repo) error {
	ctx := context.Background()
	return h.with(ctx, repo, func(r *replica) error {
		if err := r.discard(ctx); err != nil {
			return err
		}
		return h.Host.Delete(repo)
	})
}

func (h *Host) Purge(project string) error {
	if err := h.DeleteReplicas(context.Background(), project); err != nil {
		return err
	}
	return h.Host.Purge(project)
}
