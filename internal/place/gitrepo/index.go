package gitrepo

import (
	"context"
	"errors"
	"fmt"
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

// IndexPath is the index file of this working tree.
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
	scratch, err := os.MkdirTemp("", "paddock-index-")
	if err != nil {
		return file, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "index")
	if err := gitindex.Write(path, file.Data, file.Modified); err != nil {
		return file, err
	}
	g := r.Git().WithConfig("index.sparse=false").WithEnv("GIT_INDEX_FILE=" + path)
	if _, err := g.Run(ctx, "update-index", "--no-split-index", "--force-write-index"); err != nil {
		return file, err
	}
	return gitindex.Read(path, file.HashSize)
}

// WithExactIndex gives Git a scratch copy of the index; see exactIndex.
func (r Repo) WithExactIndex(ctx context.Context, do func(git.Repo) error) error {
	file, err := r.exactIndex(ctx)
	if err != nil {
		return err
	}
	return withIndex(r.Git(), file, do)
}

// exactIndex is the index with stat data that we have checked to the nanosecond.
// Git compares whole seconds, so after a checkout it would read every file
// again, each time, as we never let it save the index.
func (r Repo) exactIndex(ctx context.Context) (gitindex.File, error) {
	file, err := r.Index(ctx)
	if err != nil {
		return file, err
	}
	err = filetree.Walk(r.Tree, func(root *filetree.Dir) error {
		parallel.For(len(file.Entries), 256, func(i int) {
			e := file.Entries[i]
			stat, err := root.Stat(string(e.Path))
			if err != nil || !isAsIndexed(file, e, &stat) {
				e.ForgetStat()
			}
			// A box's sparse checkout marks missing files. One that is there again may be work.
			if err == nil && r.GitDir != r.Common {
				file.Entries[i].SetSkipsWorktree(false)
			}
		})
		return nil
	})
	file.Modified = SafeIndexTime()
	return file, err
}

// checkRecentEntries is exactIndex for only the entries from the second in which the
// index was written. It suits an index that a box wrote, whose inode numbers may not be ours.
func checkRecentEntries(file *gitindex.File, tree string) error {
	err := filetree.Walk(tree, func(root *filetree.Dir) error {
		parallel.For(len(file.Entries), 256, func(i int) {
			e := file.Entries[i]
			if e.Stat().Mtim.Sec < file.Modified.Sec {
				return
			}
			if stat, err := root.Stat(string(e.Path)); err != nil || !isAsIndexed(*file, e, &stat) {
				e.ForgetStat()
			}
		})
		return nil
	})
	file.Modified = SafeIndexTime()
	return err
}

func isAsIndexed(file gitindex.File, e gitindex.Entry, stat *unix.Stat_t) bool {
	return e.Matches(stat) && !filestamp.Of(stat).ChangedSince(file.Modified.Nano())
}

// withIndex gives git a scratch index with the entries of file.
func withIndex(g git.Repo, file gitindex.File, do func(git.Repo) error) error {
	scratch, err := os.MkdirTemp("", "paddock-index-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	// To compare a file, Git LFS stores it. A caller that keeps it has named a place already.
	g = g.WithDefault("lfs.storage=" + filepath.Join(scratch, "lfs"))
	path := filepath.Join(scratch, "index")
	if err := gitindex.Write(path, file.Encode(), file.Modified); err != nil {
		return err
	}
	return do(g.WithIndex(path))
}

// SafeIndexTime is a time for an index file in which no entry counts as too recent.
func SafeIndexTime() unix.Timespec {
	return unix.NsecToTimespec(time.Now().Add(2 * time.Second).UnixNano())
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
