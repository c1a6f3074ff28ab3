package checkout

import (
	"bytes"
	"context"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// undoHalfMerge puts back the files of a fast-forward that failed on its way
// from base to result. Git leaves what it has written so far, and hides the
// usual cause, so the error names that.
func (r repo) undoHalfMerge(ctx context.Context, base, result string) (cause error) {
	var disk unix.Statfs_t
	const nearlyFull = 16 // blocks; Git has given back its lock file's
	if unix.Statfs(r.Tree, &disk) == nil && disk.Bavail < nearlyFull {
		cause = &os.PathError{Op: "write to", Path: r.Tree, Err: unix.ENOSPC}
	}
	g := r.git()
	incoming, _ := g.Output(ctx, nil, "diff-tree", "-r", "-z", "--name-only", base, result)
	for _, name := range fields(incoming) {
		path := filepath.Join(r.Tree, name)
		link, err := os.Readlink(path)
		written := []byte(link)
		if err != nil {
			written, err = os.ReadFile(path)
		}
		// Anything but the start of the new content may be an edit of the user's.
		if whole, missing := g.Output(ctx, nil, "cat-file", "--filters", result+":"+name); err == nil && missing == nil && bytes.HasPrefix(whole, written) {
			_ = os.Remove(path)
		}
	}
	// Without --force this writes only what is missing.
	_, _ = g.Output(ctx, bytes.NewReader(incoming), "checkout-index", "--quiet", "-z", "--stdin")
	return cause
}
