package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/parallel"
)

func (r Repo) IndexPath() string { return filepath.Join(r.GitDir, "index") }

// IndexStamp changes when Git replaces an index, but not when we link to it.
func IndexStamp(path string) string {
	var stat unix.Stat_t
	_ = unix.Lstat(path, &stat)
	return fmt.Sprintf("%x.%x.%x", stat.Ino, stat.Size, stat.Mtim.Nano())
}

// Index reads the repository's index, and has git spell out one that is split or sparse.
func (r Repo) Index(ctx context.Context) (gitindex.File, error) {
	file, err := gitindex.Read(r.IndexPath(), r.Settings.HashSize())
	if !errors.Is(err, gitindex.ErrPartial) {
		return file, err
	}
	err = withIndex(r.Git(), file.Data, file.Modified, func(g git.Repo, path string) error {
		if _, err := g.WithConfig("index.sparse=false").Run(ctx, "update-index", "--no-split-index", "--force-write-index"); err != nil {
			return err
		}
		file, err = gitindex.Read(path, file.HashSize)
		return err
	})
	return file, err
}

// WithExactIndex gives Git a scratch copy of the index; see exactIndex.
func (r Repo) WithExactIndex(ctx context.Context, do func(git.Repo) error) error {
	file, err := r.exactIndex(ctx)
	if err != nil {
		return err
	}
	return r.withIndexCopy(file, do)
}

// withIndexCopy gives Git a scratch copy of an index that was read.
func (r Repo) withIndexCopy(file gitindex.File, do func(git.Repo) error) error {
	return withIndex(r.Git(), file.Encode(), file.Modified, func(g git.Repo, _ string) error { return do(g) })
}

// exactIndex is the index with stat data that we have checked to the nanosecond.
// Git compares whole seconds, so after a checkout it would read every file
// again, each time, as we never let it save the index.
func (r Repo) exactIndex(ctx context.Context) (gitindex.File, error) {
	file, err := r.Index(ctx)
	if err != nil {
		return file, err
	}
	err = CheckEntries(&file, r.Tree, math.MinInt64, func(e *gitindex.Entry) {
		// A box's sparse checkout marks missing files. One that is there again may be work.
		if r.GitDir != r.Common {
			e.SetSkipsWorktree(false)
		}
	})
	return file, err
}

// CheckEntries drops the stat data that does not prove a file unchanged, so that Git
// can trust the rest. It looks only at the entries modified in or after the second
// since, and calls present for those whose file exists.
func CheckEntries(file *gitindex.File, tree string, since int64, present func(*gitindex.Entry)) error {
	err := filetree.Walk(tree, func(root *filetree.Dir) error {
		parallel.For(len(file.Entries), 256, func(i int) {
			e := &file.Entries[i]
			if e.Stat().Mtim.Sec < since {
				return
			}
			stat, err := root.Stat(string(e.Path))
			if err != nil || !e.Matches(&stat) || filestamp.Of(&stat).ChangedSince(file.Modified.Nano()) {
				e.ForgetStat()
			}
			if err == nil && present != nil {
				present(e)
			}
		})
		return nil
	})
	// In an index from the future, Git takes no entry for too recent.
	file.Modified = unix.NsecToTimespec(time.Now().Add(2 * time.Second).UnixNano())
	return err
}

// withIndex gives Git a scratch index with the given content, and says where that is.
func withIndex(g git.Repo, data []byte, modified unix.Timespec, do func(g git.Repo, path string) error) error {
	scratch, err := os.MkdirTemp("", "paddock-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	// To compare a file, Git LFS stores it. A caller that keeps it has named a place already.
	g = g.WithDefault("lfs.storage=" + filepath.Join(scratch, "lfs"))
	path := filepath.Join(scratch, "index")
	if err := gitindex.Write(path, data, modified); err != nil {
		return err
	}
	return do(g.WithIndex(path), path)
}

// FlagEntries sets or clears a flag of the index's entries, given as an option of git update-index.
func (r Repo) FlagEntries(ctx context.Context, paths []string, option string) error {
	if len(paths) == 0 {
		return nil
	}
	return r.ChangeIndex(ctx, git.JoinFields(paths), "update-index", option, "-z", "--stdin")
}

// ChangeIndex runs a command that writes the index. It waits a little for the
// lock, since an editor that sees files change runs git status, which takes it.
func (r Repo) ChangeIndex(ctx context.Context, input string, args ...string) (err error) {
	for _, pause := range []time.Duration{0, 50 * time.Millisecond, 250 * time.Millisecond, time.Second} {
		time.Sleep(pause)
		if _, err = r.Git().Feed(ctx, input, args...); !git.Said(err, "index.lock") {
			break
		}
	}
	return err
}
