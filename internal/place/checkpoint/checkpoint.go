// Package checkpoint saves the files and commits of a place, and brings them back.
//
// The store is a bare Git repository in the place's own folder, which no box can
// reach and which goes to the trash with the place. Files are stored byte for byte,
// with no filter or attribute. For a worktree the store lacks only what the commit
// that it was cut from leads to, which it reads from the user's repository.
//
// A review's snapshot asks Git about every file. A checkpoint is taken every minute,
// so it remembers each file's stamp, and gives Git only the files that have changed.
package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"paddock/internal/place"
	"paddock/internal/place/dircopy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

const (
	dirName = "checkpoints"
	logName = "log.json"
)

// A Checkpoint is a place's files and commits at one moment.
type Checkpoint struct {
	// ID counts from 1, and is never used twice for a place.
	ID     string    `json:"id"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	// Kept says that it was asked for, and so is not thinned out.
	Kept bool `json:"kept,omitempty"`
	// Size is that of the files that it added to the store.
	Size int64 `json:"size"`
	State
}

// A State is what a checkpoint holds.
type State struct {
	// Tree has the files.
	Tree string `json:"tree"`
	// Unsaved is a blob that lists the files and folders which were there, and which Tree lacks.
	Unsaved string `json:"unsaved"`
	// LeftOut are the first few of those that were too large, or could not be read.
	LeftOut []string `json:"leftOut,omitempty"`
	// Position is empty for a copy that is no repository.
	gitrepo.Position
}

// sameWork compares files and commits, and not what is staged.
func (s State) sameWork(other State) bool { return s.Tree == other.Tree && s.Commits == other.Commits }

// A log lists the checkpoints, oldest first.
type log struct {
	Version state.Version `json:"version"`
	// Floor is the commit whose objects the store leaves to the user's repository.
	Floor  string `json:"floor,omitempty"`
	LastID int    `json:"lastID"`
	// Dropped is the Size of the checkpoints that were thinned out, and whose objects are still there.
	Dropped     int64        `json:"dropped,omitempty"`
	Checkpoints []Checkpoint `json:"checkpoints"`
}

// A Store has the checkpoints of one place. Whoever uses it holds the place's lock.
type Store struct {
	dir    string
	name   string
	made   time.Time
	place  place.Derived
	source source
	log    log
	// spared is the ID of a checkpoint that is in use, and must not be thinned out.
	spared string
	// user is the repository of a worktree, once prepare has run.
	user *gitrepo.Repo
}

// Open reads the checkpoints of a place with the given name and time of making. It creates nothing.
func Open(p place.Derived, name string, made time.Time) (s *Store, err error) {
	s = &Store{dir: filepath.Join(p.Info().Dir, dirName), name: name, made: made, place: p}
	if w, isWorktree := p.(*worktree.Worktree); isWorktree {
		s.source = &worktreeSource{Worktree: w}
	} else {
		s.source = &copySource{Copy: p.(*dircopy.Copy)}
	}
	s.log, err = readLog(s.dir)
	if len(s.log.Checkpoints) == 0 {
		s.log.Floor = p.Info().Start
	}
	return s, err
}

// List returns the checkpoints of the place whose records are in dir, oldest first. It needs no lock.
func List(dir string) ([]Checkpoint, error) {
	read, err := readLog(filepath.Join(dir, dirName))
	return read.Checkpoints, err
}

func readLog(dir string) (log, error) {
	read, err := state.ReadJSON[log](filepath.Join(dir, logName))
	if errors.Is(err, fs.ErrNotExist) {
		return log{}, nil
	}
	if errors.Is(err, state.ErrDamaged) {
		return log{}, fmt.Errorf("%w\ndelete %s to start the checkpoints afresh", err, dir)
	}
	return read, err
}

// ErrUnknown is an ID that names no checkpoint.
var ErrUnknown = errors.New("no such checkpoint")

// Find returns the checkpoint with an ID.
func (s *Store) Find(id string) (Checkpoint, error) {
	at := slices.IndexFunc(s.log.Checkpoints, func(c Checkpoint) bool { return c.ID == id })
	if at < 0 {
		return Checkpoint{}, fmt.Errorf("%w of %s: %q; see dabs checkpoints %[2]s", ErrUnknown, s.name, id)
	}
	return s.log.Checkpoints[at], nil
}

// checkPresent makes sure that the place's files are where they should be.
func (s *Store) checkPresent() error {
	if tree := s.place.Info().Path; !filetree.IsRealDir(tree) {
		return fmt.Errorf("the folder of %s, %s, is gone", s.name, tree)
	}
	return nil
}
