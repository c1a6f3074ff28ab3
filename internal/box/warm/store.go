// Package warm keeps warm states: all that a project's setup left behind, for later
// boxes to start with. A state has the ignored files of the tree, and a layer with
// whatever else the setup wrote. It never changes once it is made.
//
// Start at Store.Ensure. Package box boots the box in which a setup runs.
package warm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/sys/state"
)

// DirName is the folder of a Store in a folder of state.
const DirName = "warm"

// The parts of a store's folder.
const (
	statesName  = "states"  // each appears and goes by one rename
	scratchName = "scratch" // states that are being made or deleted
	makingName  = "making"  // a lock for each key, and word of a failure for those who wait on it
	sweptName   = "swept"   // its time is that of the last look for old states
)

// The parts of a state's folder. The folder's own time is that of its last use.
const (
	recordName = "state.json"
	layerName  = "layer"
	treeName   = "tree"
)

// holdName is the file in a holder's folder.
const holdName = "warm.json"

// A Store is a folder of warm states.
type Store struct {
	Dir string
	// Holders are all the places where a folder that holds a state may be.
	Holders []Holders
	// EndBox clears away the setup box that a killed command had in a Draft's Scratch. It may be nil.
	EndBox func(scratch string)
	// Forget deletes what a target keeps elsewhere for a layer that is about to go. It may be nil.
	Forget func(layer string)
}

// Holders are the folders Nodes/*/Sub.
type Holders struct{ Nodes, Sub string }

// A Line is a series of states, each of which may be made on top of the one before.
type Line struct {
	Project string `json:"project"`
	Recipe  string `json:"recipe"`
	// File is where the recipe is written, so that no recipe builds on what another of its name left.
	File string `json:"file,omitempty"`
}

// A Record describes a state.
type Record struct {
	Version state.Version `json:"version"`
	// ID is the key, a dash and the time of making.
	ID string `json:"id"`
	Line
	// Ground stands for all that the state's files are of no use without, such as the image.
	Ground string `json:"ground"`
	// Commit is empty for a state with no tree.
	Commit string `json:"commit,omitempty"`
	// Private marks the state of a commit that has not landed. No other commit uses it, or builds on it.
	Private bool `json:"private,omitempty"`
	// Depth counts the states that this one was made on top of.
	Depth int `json:"depth,omitempty"`
	// InferredFrom has the files that the setup was inferred from, if it was.
	InferredFrom []string  `json:"inferredFrom,omitempty"`
	Created      time.Time `json:"created"`
	Size         int64     `json:"size"`
}

// A State is safe from removal until it is closed, and from then on if a folder holds it.
type State struct {
	Record
	dir  string
	lock *state.Lock
}

// Layer is the folder for driver.Image.Warm.
func (s *State) Layer() string { return filepath.Join(s.dir, layerName) }

// Tree is the folder for warmtree.Open. It is empty for a nil state, and for one with no tree.
func (s *State) Tree() string {
	if s == nil || s.Commit == "" {
		return ""
	}
	return filepath.Join(s.dir, treeName)
}

// Close does nothing for a nil state.
func (s *State) Close() {
	if s != nil {
		s.lock.Unlock()
	}
}

// A hold says which state a folder keeps.
type hold struct {
	Version state.Version `json:"version"`
	State   string        `json:"state"`
}

// Hold keeps the state for as long as a folder is among the store's Holders. A nil state holds nothing.
func (s *State) Hold(folder string) error {
	if s == nil {
		return nil
	}
	// A hold that has reached the disk is not put at risk.
	if held, _ := state.ReadJSON[hold](filepath.Join(folder, holdName)); held.State == s.ID {
		return nil
	}
	if err := os.MkdirAll(folder, state.DirMode); err != nil {
		return err
	}
	return state.WriteJSONUnsynced(filepath.Join(folder, holdName), hold{State: s.ID})
}

// ErrGone is a state that a folder held, and that was removed while that folder lay elsewhere.
var ErrGone = errors.New("its warm state is gone")

// Held opens the state that a folder holds. It gives nil if that holds none.
func (s Store) Held(folder string) (*State, error) {
	held, err := state.ReadJSON[hold](filepath.Join(folder, holdName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if errors.Is(err, state.ErrNewer) {
		return nil, err
	}
	// A power cut may have left the hold empty.
	if found := s.open(held.State); found != nil {
		return found, nil
	}
	return nil, ErrGone
}

// forget is called for the folder of a state, or of a draft, before that is deleted.
func (s Store) forget(dir string) {
	if s.Forget != nil {
		s.Forget(filepath.Join(dir, layerName))
	}
}

func (s Store) path(parts ...string) string {
	return filepath.Join(append([]string{s.Dir}, parts...)...)
}

// ids lists the states. Those of one key are oldest first.
func (s Store) ids() []string {
	entries, _ := os.ReadDir(s.path(statesName))
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = entry.Name()
	}
	return ids
}

func newID(key string) string { return fmt.Sprintf("%s-%016x", key, time.Now().UnixNano()) }

func keyOf(id string) string {
	key, _, _ := strings.Cut(id, "-")
	return key
}

func (s Store) read(id string) (Record, error) {
	return state.ReadJSON[Record](s.path(statesName, id, recordName))
}

// open gives nil for a state that is gone, or whose record cannot be read: it can be made again.
func (s Store) open(id string) *State {
	if id == "" {
		return nil
	}
	dir := s.path(statesName, id)
	lock, err := state.ShareDir(dir)
	if err != nil {
		return nil
	}
	record, err := s.read(id)
	if err != nil {
		lock.Unlock()
		return nil
	}
	return &State{Record: record, dir: dir, lock: lock}
}
