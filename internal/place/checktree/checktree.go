// Package checktree writes the tree that checks run in, and takes it away again.
// No two runs share one, as a check may change any of its files.
package checktree

import (
	"context"
	"os"
	"path/filepath"

	"paddock/internal/place"
	"paddock/internal/place/nexttree"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// Write makes the folder tree a repository of its own, with the cut's commit and warm files.
// It takes the prepared tree if there is one, and reports whether the tree is large enough for that.
func Write(ctx context.Context, cut nexttree.Cut, tree string) (isLarge bool, notes place.Notes, err error) {
	if err := os.Mkdir(tree, 0o777); err != nil {
		return false, nil, err
	}
	fill := func(c warmtree.Checkout) error {
		if err := c.Write(ctx, cut.Commit); err != nil || cut.Warm == nil {
			return err
		}
		return cut.Warm.Give(ctx, c)
	}
	if taken := nexttree.Take(ctx, cut, tree); taken != nil {
		fill = func(c warmtree.Checkout) error {
			_, err := taken.Finish(ctx, c.Index)
			return err
		}
	}
	c, err := warmtree.CheckOutAlone(ctx, cut.Store, cut.Repo, cut.Commit, tree, fill, &notes)
	return err == nil && cut.IsLarge(c.Index), notes, err
}

const roleName = "paddock-clear-checks"

// Discard deletes a scratch folder with a large tree in the background, since that takes longer than writing it did.
func Discard(scratch *state.Scratch) {
	defer scratch.Close()
	used := filepath.Dir(scratch.Dir) + "-used"
	if os.MkdirAll(used, state.DirMode) != nil || os.Rename(scratch.Dir, filepath.Join(used, filepath.Base(scratch.Dir))) != nil {
		return
	}
	scratch.Close()
	// If this fails, the next one clears both.
	if conn, pid, err := userns.StartInBackground(roleName, os.Environ()); err == nil {
		portable.Yield(pid)
		_ = wire.Send(conn, wire.Text(used))
		conn.Close()
	}
}

// Role is the background process.
func Role() userns.Role { return userns.Role{Name: roleName, Main: clearUsed} }

func clearUsed(parent *wire.Conn) error {
	userns.CloseInherited()
	used, _, err := wire.Receive[wire.Text](parent)
	parent.Close()
	if err == nil {
		state.ClearAbandoned(string(used), nil)
	}
	return err
}
