package state

import (
	"os"
	"path/filepath"

	"paddock/internal/sys/userns"
)

// A Scratch is a folder for the length of one command. A box may leave files of other owners in it.
type Scratch struct {
	Dir  string
	lock *Lock
}

// NewScratch makes one below parent, and clears away those of commands that were killed.
func NewScratch(parent string) (*Scratch, error) { return NewScratchAfter(parent, nil) }

// NewScratchAfter is NewScratch, and calls before with each folder that it is about to clear away.
func NewScratchAfter(parent string, before func(dir string)) (*Scratch, error) {
	if err := os.MkdirAll(parent, DirMode); err != nil {
		return nil, err
	}
	// Under this lock, nobody takes the new folder for an abandoned one.
	guard, err := LockDir(parent)
	if err != nil {
		return nil, err
	}
	defer guard.Unlock()
	ClearAbandoned(parent, before)
	dir, err := os.MkdirTemp(parent, "")
	if err != nil {
		return nil, err
	}
	lock, err := LockDir(dir)
	if err != nil {
		return nil, err
	}
	return &Scratch{dir, lock}, nil
}

// ClearAbandoned deletes the folders below parent that nobody has locked. before may be nil.
func ClearAbandoned(parent string, before func(dir string)) {
	others, _ := os.ReadDir(parent)
	for _, other := range others {
		path := filepath.Join(parent, other.Name())
		lock, err := TryLockDir(path)
		if err != nil {
			continue
		}
		if before != nil {
			before(path)
		}
		_ = userns.RemoveAll(path)
		lock.Unlock()
	}
}

// Close deletes the folder. What it cannot delete is left to the next NewScratch.
func (s *Scratch) Close() {
	_ = userns.RemoveAll(s.Dir)
	s.lock.Unlock()
}
