package login

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Loan is a kept login as one box has it.
type Loan struct {
	Version state.Version `json:"version"`
	Store   Store         `json:"store"`
	Name    string        `json:"name"`
	// Root is a folder whose top the box cannot see, and File the path of the box's copy in it.
	Root string `json:"root"`
	File string `json:"file"`
	// Take has patterns for the settings of the file that are the login. Without any, all of it is.
	Take []string `json:"take,omitempty"`
}

// recordName is the file, in the folder of a box's node, that has its Loan.
const recordName = "login.json"

// Begin gives the box with this folder its copy, in place of whatever its file holds.
func (l Loan) Begin(boxFolder string) error {
	if err := state.WriteJSON(filepath.Join(boxFolder, recordName), l); err != nil {
		return err
	}
	return l.locked(func(c carrier) error {
		if err := c.root.RemoveAll(l.File); err != nil {
			return err
		}
		if err := c.agreeOn(nil); err != nil {
			return err
		}
		return c.carry()
	})
}

// End keeps what the box last made of its login, and deletes its copy. It does nothing if there is none.
func (l Loan) End() error {
	if !filetree.Exists(filepath.Join(l.Root, markName)) {
		return nil
	}
	return l.locked(carrier.end)
}

// End ends the loan of the box with this folder, if it has one.
func End(boxFolder string) error {
	record := filepath.Join(boxFolder, recordName)
	l, err := state.ReadJSON[Loan](record)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	err = l.locked(func(c carrier) error {
		if !filetree.Exists(record) {
			return nil // another process has ended it, and a later box may have the same folders
		}
		if err := c.end(); err != nil {
			return err
		}
		return state.Remove(record)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the folders are gone, with the copy
	}
	return err
}

// Watch carries changes both ways for the box with this folder, if it has a loan.
func Watch(boxFolder string) (stop func()) {
	record := filepath.Join(boxFolder, recordName)
	l, err := state.ReadJSON[Loan](record)
	if err != nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		l.watch(ctx, record)
	}()
	return func() {
		cancel()
		<-stopped
	}
}

func (l Loan) watch(ctx context.Context, record string) {
	carry := func(c carrier) error {
		if !filetree.Exists(record) {
			return nil // the loan has ended, and its copy must not come back
		}
		return c.carry()
	}
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	// A state is carried twice, as a second write within one tick of the clock would look the same.
	var seen, settled [2]stamp
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := [2]stamp{stampOf(l.Store.path(l.Name)), stampOf(filepath.Join(l.Root, l.File))}
		if now != settled && l.locked(carry) == nil && now == seen {
			settled = now
		}
		seen = now
	}
}

type stamp struct{ size, modified int64 }

func stampOf(path string) stamp {
	info, err := os.Lstat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}
}

func (l Loan) locked(do func(carrier) error) error {
	lock, err := l.Store.lock(l.Name)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	return l.with(do)
}

// with needs the login's lock held.
func (l Loan) with(do func(carrier) error) error {
	root, err := os.OpenRoot(l.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	return do(carrier{l, root})
}
