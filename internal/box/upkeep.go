package box

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// upkeepPrefix starts the name of a file in a task's folder that a background process has locked. Deleting it ends that process.
const upkeepPrefix = "upkeep-"

// An Upkeep is a background process's claim on a task, which a removal waits for.
type Upkeep struct {
	place node.Node
	path  string
	lock  *state.Lock
}

// BeginUpkeep returns a context that ends when the work is no longer wanted. The caller must End the result.
func (l *Launcher) BeginUpkeep(ctx context.Context, place node.Node) (*Upkeep, context.Context, error) {
	u := &Upkeep{place: place, path: filepath.Join(taskDir(place), upkeepPrefix+rand.Text())}
	err := l.whileListed(ctx, place, func() (err error) {
		u.lock, err = state.LockFile(u.path)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ctx.Err() == nil && filetree.Exists(u.path) {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	return u, ctx, nil
}

// EndEarlier ends the task's upkeep that began before this one.
func (u *Upkeep) EndEarlier() {
	own, err := os.Stat(u.path)
	if err == nil {
		endUpkeep(u.place, func(other os.FileInfo) bool { return other.ModTime().Before(own.ModTime()) })
	}
}

func (u *Upkeep) End() {
	_ = os.Remove(u.path)
	u.lock.Unlock()
}

// endAllUpkeep needs the place's lock, which keeps more from beginning.
func endAllUpkeep(place node.Node) { endUpkeep(place, func(os.FileInfo) bool { return true }) }

func endUpkeep(place node.Node, isChosen func(os.FileInfo) bool) {
	// A process that cannot stop its work ends itself well before this.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	entries, _ := os.ReadDir(taskDir(place))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), upkeepPrefix) {
			continue
		}
		if info, err := entry.Info(); err != nil || !isChosen(info) {
			continue
		}
		path := filepath.Join(taskDir(place), entry.Name())
		ending := filepath.Join(taskDir(place), upkeepPrefix+rand.Text())
		if os.Rename(path, ending) != nil {
			continue
		}
		for ctx.Err() == nil && state.IsLocked(ending) {
			time.Sleep(5 * time.Millisecond)
		}
		_ = os.Remove(ending)
	}
}
