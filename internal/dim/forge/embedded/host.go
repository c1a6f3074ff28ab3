// Package embedded is the built-in Git host: bare repositories in a folder,
// served over smart HTTP by the git program.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// DefaultMaxPush limits one push, and one LFS object.
const DefaultMaxPush = 2 << 30

// A Host keeps repositories below one folder.
type Host struct {
	dir     string
	maxPush int64
	writers *os.File // see lockWriters

	closed     context.Context
	close      context.CancelFunc
	background sync.WaitGroup

	repos forge.PerRepo[repoState]

	mu           sync.Mutex
	capabilities []byte // protocol v2's advertisement, the same for every repository
}

type repoState struct {
	sync.Mutex  // locked from the Gate's Judge until its Landed
	pushes      int
	maintaining sync.Mutex

	syncing sync.Mutex
	synced  time.Time // folders of objects that are older are on disk
}

// Open prepares dir. Only one Host may use it at a time.
func Open(dir string, maxPush int64) (*Host, error) {
	h := &Host{dir: dir, maxPush: maxPush}
	h.closed, h.close = context.WithCancel(context.Background())
	if err := os.RemoveAll(h.scratch()); err != nil {
		return nil, err
	}
	for _, folder := range []string{h.scratch(), h.hooks()} {
		if err := os.MkdirAll(folder, state.DirMode); err != nil {
			return nil, err
		}
	}
	for _, name := range []string{beforeHook, afterHook} {
		if err := renameio.WriteFile(filepath.Join(h.hooks(), name), []byte(hookScript), 0o700, renameio.WithTempDir(h.scratch())); err != nil {
			return nil, err
		}
	}
	if err := h.checkHooks(); err != nil {
		return nil, err
	}
	var err error
	h.writers, err = lockWriters(dir)
	return h, err
}

// checkHooks fails closed: git skips a hook that it cannot run.
func (h *Host) checkHooks() error {
	for _, name := range []string{beforeHook, afterHook} {
		if err := unix.Access(filepath.Join(h.hooks(), name), unix.X_OK); err != nil {
			return fmt.Errorf("cannot run the push hooks in %s (%w): keep DIM_STATE_ROOT off noexec mounts, and run `dim controller restart`", h.hooks(), err)
		}
	}
	return nil
}

func (h *Host) hooks() string   { return filepath.Join(h.dir, "hooks") }
func (h *Host) scratch() string { return filepath.Join(h.dir, "scratch") }

// Local implements forge.Host. The user's own Git settings do not apply to it.
func (h *Host) Local(repo forge.Repo) git.Repo {
	local := git.Own(filepath.Join(h.dir, repo.Path()))
	return local.WithConfig("core.fsync=objects,reference", "transfer.hideRefs="+forge.Private)
}

func (h *Host) Ensure(ctx context.Context, repo forge.Repo) error {
	local := h.Local(repo)
	if _, err := os.Stat(filepath.Join(local.Dir, "objects")); err == nil {
		return nil
	}
	// It is made elsewhere, so that no power cut leaves one with an empty HEAD or config.
	pending, err := os.MkdirTemp(h.scratch(), "new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(pending)
	if _, err := git.Own(pending).Run(ctx, "init", "--bare", "--template=", "--initial-branch=main"); err != nil {
		return err
	}
	if err := filetree.SyncTree(pending); err != nil {
		return err
	}
	// What is there has no objects: an earlier attempt was cut short.
	if err := os.RemoveAll(local.Dir); err != nil {
		return err
	}
	namespace := filepath.Dir(local.Dir)
	if err := os.MkdirAll(namespace, state.DirMode); err != nil {
		return err
	}
	if err := os.Rename(pending, local.Dir); err != nil {
		return err
	}
	if err := state.SyncDir(namespace); err != nil {
		return err
	}
	return state.SyncDir(h.dir)
}

func (h *Host) SetDefault(ctx context.Context, repo forge.Repo, ref string) error {
	local := h.Local(repo)
	if _, err := local.Run(ctx, "symbolic-ref", "HEAD", ref); err != nil {
		return err
	}
	// Older Gits do not sync a symbolic ref.
	if err := filetree.Walk(local.Dir, func(dir *filetree.Dir) error { return dir.SyncFile("HEAD") }); err != nil {
		return err
	}
	return state.SyncDir(local.Dir)
}

// Protect implements forge.Host. There is no way in that the Gate does not judge.
func (*Host) Protect(context.Context, forge.Repo, forge.Rules) error { return nil }

func (h *Host) Move(ctx context.Context, repo forge.Repo, updates ...forge.Update) error {
	var script strings.Builder
	for _, u := range updates {
		switch u.Old {
		case u.New:
			fmt.Fprintf(&script, "verify %s %s\n", u.Ref, u.Old)
		case "":
			fmt.Fprintf(&script, "create %s %s\n", u.Ref, u.New)
		default:
			fmt.Fprintf(&script, "update %s %s %s\n", u.Ref, u.New, u.Old)
		}
	}
	// It is never cancelled, since a git that is killed here would leave lock files.
	local := h.Local(repo).WithConfig("core.filesRefLockTimeout=5000")
	cmd := local.Command(context.WithoutCancel(ctx), "update-ref", "--stdin")
	cmd.Stdin, cmd.ExtraFiles = strings.NewReader(script.String()), []*os.File{h.writers}
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("move refs in %s: %w: %s", repo.Path(), err, strings.TrimSpace(string(said)))
	}
	return h.syncUpdates(repo, updates)
}

func (h *Host) Delete(repo forge.Repo) error { return h.discard(h.Local(repo).Dir) }

func (h *Host) Purge(project string) error {
	return h.discard(filepath.Join(h.dir, forge.Namespace(project)))
}

// discard moves dir away first, so that no crash leaves half a repository.
func (h *Host) discard(dir string) error {
	deleted, err := os.MkdirTemp(h.scratch(), "deleted-")
	if err != nil {
		return err
	}
	if err := os.Rename(dir, filepath.Join(deleted, "data")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := state.SyncDir(filepath.Dir(dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(deleted)
}

// orphanTimeout bounds the wait for the gits of a killed controller. One that takes
// longer is still checking objects, and its hook will refuse for lack of an answer.
const orphanTimeout = 5 * time.Second

// lockWriters returns a locked file for every git that moves refs to inherit.
// Those of a killed controller run on for a moment, so it first waits for them:
// what they did must be known before it can be put in the log.
func lockWriters(dir string) (*os.File, error) {
	path := filepath.Join(dir, "writers.lock")
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, state.FileMode)
	if err != nil {
		return nil, err
	}
	for began := time.Now(); time.Since(began) < orphanTimeout; time.Sleep(2 * time.Millisecond) {
		if !errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			break
		}
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_SH); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
