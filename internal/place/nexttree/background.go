package nexttree

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"paddock/internal/git/gitindex"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

const (
	roleName = "paddock-next-tree"
	// Variable sets the number of files from which a tree is prepared, or is "off".
	Variable = "PADDOCK_NEXT_TREE"
	// Below defaultLeast files, a checkout takes about as long as the checks on a prepared tree.
	defaultLeast = 2000
	// headStart lets the task that was just cut boot first.
	headStart = 200 * time.Millisecond
	timeLimit = 30 * time.Minute
)

// A request is a Cut for the background process, which reads the settings for itself.
type request struct {
	Store    gitrepo.Store
	Location gitrepo.Location
	Commit   string
	Warm     string
}

// Start has a background process prepare a tree like the one that was just cut, whose
// index is given, if that is large. The program must have registered Role.
func Start(c Cut, index string) error {
	least, wanted, err := leastFiles()
	if err != nil || !wanted || c.countFiles(index) < least {
		return err
	}
	asked := request{Store: c.Store, Location: c.Repo.Location, Commit: c.Commit}
	if c.Warm != nil {
		asked.Warm = c.Warm.Dir
	}
	// The process inherits the lock, so nobody can miss it while it starts.
	busy, err := state.TryLockForChild(c.path(busyName))
	if err != nil {
		return nil //nolint:nilerr // another cut was quicker, or the next one tries again
	}
	defer busy.Close()
	conn, pid, err := userns.StartInBackground(roleName, os.Environ())
	if err != nil {
		return err
	}
	defer conn.Close()
	portable.Yield(pid)
	return wire.Send(conn, asked, busy)
}

// IsLarge reports whether a user would notice the wait for the files of a tree with that index.
func (c Cut) IsLarge(index string) bool { return c.countFiles(index) >= defaultLeast }

func (c Cut) countFiles(index string) int {
	if c.Warm == nil {
		return gitindex.Count(index)
	}
	return gitindex.Count(index) + c.Warm.Files
}

func leastFiles() (least int, wanted bool, err error) {
	switch text := os.Getenv(Variable); text {
	case "":
		return defaultLeast, true, nil
	case "off":
		return 0, false, nil
	default:
		if least, err = strconv.Atoi(text); err != nil || least < 0 {
			return 0, false, fmt.Errorf("%s is %q: give off, or a number of files such as 2000", Variable, text)
		}
		return least, true, nil
	}
}

// Role is the background process. It has no terminal, and nobody hears of its
// failure: the next cut then writes its files itself.
func Role() userns.Role { return userns.Role{Name: roleName, Main: serve} }

func serve(parent *wire.Conn) error {
	userns.CloseInherited()
	asked, files, err := wire.Receive[request](parent)
	parent.Close()
	if err != nil || len(files) != 1 {
		return err
	}
	busy := files[0]
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	c := Cut{Store: asked.Store, Repo: gitrepo.Repo{Location: asked.Location}, Commit: asked.Commit}
	go cancelOnceDeleted(ctx, cancel, busy, c.path(busyName))
	select {
	case <-ctx.Done():
		return nil
	case <-time.After(headStart):
	}
	if c.Repo, err = c.Store.Open(ctx, asked.Location); err != nil {
		return err
	}
	if asked.Warm != "" {
		if c.Warm, err = warmtree.Open(asked.Warm); err != nil {
			return err
		}
	}
	removeOldest(c.Store, c.folder())
	lock, err := state.Await(ctx, func() (*state.Lock, error) { return state.TryLockDir(c.folder()) }, func() {})
	if err != nil {
		return err
	}
	defer lock.Unlock()
	// The cut that takes this tree must be able to start the next process.
	defer busy.Close()
	return c.prepare(ctx)
}

// cancelOnceDeleted ends the work when Clear asks for that, or the user deletes the state.
func cancelOnceDeleted(ctx context.Context, cancel func(), file *os.File, path string) {
	for ctx.Err() == nil && state.StillAt(file, path) {
		time.Sleep(50 * time.Millisecond)
	}
	cancel()
}
