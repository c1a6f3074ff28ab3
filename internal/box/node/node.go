// Package node keeps the records of projects, places and boxes, each in a
// folder with three spaces for files.
package node

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"paddock/internal/sys/state"
)

// A Kind is what a node stands for. A box's parent is a place or a project, and a place's is a project.
type Kind string

const (
	Project  Kind = "project"
	Workdir  Kind = "workdir"
	Worktree Kind = "worktree"
	Box      Kind = "box"
	// Damaged is the kind of a node whose record cannot be read.
	Damaged Kind = "damaged"
)

// A Record is a node's dabs-node.json.
type Record struct {
	Version state.Version `json:"version"`
	ID      string        `json:"id"`
	Kind    Kind          `json:"kind"`
	Parent  string        `json:"parent,omitempty"`
	Recipe  string        `json:"recipe,omitempty"`
	// RecipeSpec is the recipe at creation. It stays undecoded until it is
	// shown, so that listing is quick and no shape of it can hide a node.
	RecipeSpec json.RawMessage `json:"recipeSpec,omitempty"`
	Created    time.Time       `json:"created"`
	Dir        string          `json:"dir,omitempty"`
	Instance   string          `json:"instance,omitempty"`
	Target     string          `json:"target,omitempty"` // where a box runs; empty is native
	Extra      []string        `json:"extra,omitempty"`  // appended words, which may be secret
	Worktree   *WorktreeRecord `json:"worktree,omitempty"`
	// Task makes a place a task. OfTask marks the box that runs its parent's command.
	Task   *TaskRecord `json:"task,omitempty"`
	OfTask bool        `json:"ofTask,omitempty"`
	// Persistent marks a box that keeps its files when it stops, and starts again.
	Persistent bool `json:"persistent,omitempty"`
	// External marks a place whose Dir is the user's own, and stays when the node goes.
	External bool `json:"external,omitempty"`
	// AlwaysReady marks a place that is finished without having the file which says so.
	AlwaysReady bool `json:"-"`
}

// A WorktreeRecord ties a checkout to its repository.
type WorktreeRecord struct {
	Branch string `json:"branch"`
	Repo   string `json:"repo"`
}

// A Node is a record and its folder.
type Node struct {
	Record
	Folder string
	Damage error // why the kind is Damaged
}

// Name is what a person calls the node. A task's box goes by the task's name.
func (n Node) Name() string {
	if n.OfTask {
		return n.Parent
	}
	return n.ID
}

// MayRun reports whether the node is a box, or may have been one before its record was damaged.
func (n Node) MayRun() bool { return n.Kind == Box || n.Kind == Damaged }

// A Space is a folder of a node with its own rule at removal.
type Space string

const (
	Volume Space = "volume" // goes only when asked for by name
	Held   Space = "held"   // goes with consent
	Tmp    Space = "tmp"    // goes with the node
)

// Spaces lists them in the order of ls.
func Spaces() []Space { return []Space{Volume, Held, Tmp} }

// Path returns a space's folder, which may not exist yet.
func (n Node) Path(space Space) string { return filepath.Join(n.Folder, string(space)) }

// HoldsFiles reports whether a space has anything but folders in it.
func (n Node) HoldsFiles(space Space) bool { return holdsFiles(n.Path(space)) }

// holdsFiles errs on the side of keeping what it cannot read.
func holdsFiles(path string) bool {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	for {
		entries, err := dir.ReadDir(64)
		for _, entry := range entries {
			if !entry.IsDir() || holdsFiles(path+"/"+entry.Name()) {
				return true
			}
		}
		if err != nil {
			return !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrNotExist)
		}
	}
}
