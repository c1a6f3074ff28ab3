// Package gitea is the Git host for teams. Gitea cannot express dim's push
// rules, so the embedded host stands in front of it, with a whole copy of each
// repository: a ref moves there only once Gitea has taken the move, and what
// people push straight to Gitea is judged by the same Gate when it is found.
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
	// Term changes whenever the repositories were used without Gitea, after
	// which they are copied there afresh.
	Term string
	// Ready, if set, waits for a server that is starting.
	Ready func(context.Context) error
}

// A Host keeps repositories on Gitea and in front of it.
type Host struct {
	forge.Host // the front
	options    Options

	mu    sync.Mutex
	lines map[forge.Repo]*line
}

// A line is what orders the work on one repository.
type line struct {
	pushing sync.Mutex // held from Judge until Landed has returned
	// moving is held while Gitea and the front may differ by our own doing, and
	// guards the rest. It is never held during Landed, which may call Move.
	moving   sync.Mutex
	uploaded map[string]bool       // LFS objects
	refused  map[forge.Update]bool // judged, and not put back yet
}

// New puts front before a Gitea server.
func New(front forge.Host, options Options) *Host {
	return &Host{Host: front, options: options, lines: map[forge.Repo]*line{}}
}

func (h *Host) line(repo forge.Repo) *line {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lines[repo] == nil {
		h.lines[repo] = &line{uploaded: map[string]bool{}, refused: map[forge.Update]bool{}}
	}
	return h.lines[repo]
}

// Login returns dim's login, once the server is up.
func (h *Host) Login(ctx context.Context) (Login, error) {
	if h.options.Ready == nil {
		return h.options.Login, nil
	}
	return h.options.Login, h.options.Ready(ctx)
}

// A record ties a repository to its twin on Gitea.
type record struct {
	Version int `json:"schemaVersion"`
	// Key is in the twin's description, and is new with each twin.
	Key     string   `json:"key"`
	Term    string   `json:"term,omitempty"` // in which the twin was filled
	Guarded []string `json:"guarded"`
	// Sent went to Gitea, and may not have reached the front.
	Sent *sending `json:"sent,omitempty"`
}

type sending struct {
	forge.Push
	Judged bool `json:"judged"` // a push, and not a Move
}

// Dir is the folder of all records about a repository's twin.
func (h *Host) Dir(repo forge.Repo) string {
	return filepath.Join(h.options.Dir, repo.Project, repo.Alias)
}

// A twin is one repository on both sides. Its user holds line.moving.
type twin struct {
	*line
	record
	host *Host
	api  Login
	repo forge.Repo
}

// open returns a twin, with line.moving held.
func (h *Host) open(ctx context.Context, repo forge.Repo) (*twin, error) {
	if _, err := h.Login(ctx); err != nil {
		return nil, err
	}
	line := h.line(repo)
	line.moving.Lock()
	t, err := h.read(line, repo)
	if err != nil {
		line.moving.Unlock()
	}
	return t, err
}

func (h *Host) read(line *line, repo forge.Repo) (t *twin, err error) {
	t = &twin{line: line, host: h, api: h.options.Login, repo: repo}
	if t.record, err = state.ReadJSON[record](t.path()); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return t, err
}

func (h *Host) with(ctx context.Context, repo forge.Repo, use func(*twin) error) error {
	t, err := h.open(ctx, repo)
	if err != nil {
		return err
	}
	defer t.moving.Unlock()
	return use(t)
}

func (t *twin) path() string { return filepath.Join(t.host.Dir(t.repo), "twin.json") }

func (t *twin) save() error {
	t.Version = 1
	return state.WriteJSON(t.path(), t.record)
}

func (t *twin) name() string { return forge.Namespace(t.repo.Project) + "/" + t.repo.Alias }

// Ensure implements forge.Host. Refs that the front already has go to Gitea.
func (h *Host) Ensure(ctx context.Context, repo forge.Repo) error {
	if err := h.Host.Ensure(ctx, repo); err != nil {
		return err
	}
	return h.with(ctx, repo, func(t *twin) error { return t.establish(ctx) })
}

// Verify reads back a repository's settings and protection on Gitea, and
// restores what was changed, or deleted. It returns the twin's key.
func (h *Host) Verify(ctx context.Context, repo forge.Repo) (key string, err error) {
	err = h.with(ctx, repo, func(t *twin) error {
		if t.Key == "" { // or it is being deleted
			return fmt.Errorf("%s is not on Gitea: run `dim forge use gitea` again", t.name())
		}
		err := t.establish(ctx)
		key = t.Key
		return err
	})
	return key, err
}

// SetDefault implements forge.Host.
func (h *Host) SetDefault(ctx context.Context, repo forge.Repo, ref string) error {
	return h.with(ctx, repo, func(t *twin) error {
		if err := h.Host.SetDefault(ctx, repo, ref); err != nil {
			return err
		}
		return t.establish(ctx)
	})
}

// Delete implements forge.Host.
func (h *Host) Delete(repo forge.Repo) error {
	ctx := context.Background()
	return h.with(ctx, repo, func(t *twin) error {
		if err := t.discard(ctx); err != nil {
			return err
		}
		return h.Host.Delete(repo)
	})
}

// Purge implements forge.Host.
func (h *Host) Purge(project string) error {
	if err := h.Withdraw(context.Background(), project); err != nil {
		return err
	}
	return h.Host.Purge(project)
}
