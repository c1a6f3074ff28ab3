package warm

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"paddock/internal/image/layer"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Key has all that decides what a setup leaves.
type Key struct {
	Line
	// Ground is that of a Record. A state is made on top of another only if they share it.
	Ground string
	Steps  []Step
	// Surroundings stands for the variables, and the tools' versions.
	Surroundings string
	// Inputs is a Digest.
	Inputs string
	// PrivateTo is the one commit that the state is for, if that has not landed.
	PrivateTo string
}

func (k Key) String() string {
	text, _ := json.Marshal(k) // it has only strings
	return fmt.Sprintf("%x", sha256.Sum256(text))[:24]
}

// A Request asks for the state of a key.
type Request struct {
	Key Key
	// Commit and InferredFrom go into the Record of a new state.
	Commit       string
	InferredFrom []string
	// Accepts reports whether a state that was made on a commit may be used, or built on.
	Accepts func(commit string) bool
	// HasLayer reports whether the target still has what a state's layer stands for.
	HasLayer func(layer string) bool
	// Fresh runs the setup in any case, and on top of nothing.
	Fresh bool
	// Since is when the user asked. If the setup has failed since then, that is this request's failure too.
	Since time.Time
	// Make runs the setup. It returns a *Failure if that is the setup's own.
	Make func(context.Context, Draft) error
	// Waiting is called once if another command keeps this one waiting.
	Waiting func()
}

// A Draft is a state that is being made.
type Draft struct {
	// Layer and Tree are the folders to make. Tree is needed only with a commit.
	Layer, Tree string
	// Scratch is an empty folder on the same filesystem.
	Scratch string
	// Earlier is the state to start from, or nil.
	Earlier *State
}

// A Failure is a step that did not succeed.
type Failure struct {
	Step   string `json:"step"`
	Reason string `json:"reason"`
	// Log is the end of the steps' output. It is not safe to print as it is.
	Log string `json:"log"`
	// Denied are the hosts that the box was refused.
	Denied []string `json:"denied"`
	// OnEarlier says that the setup ran on top of another state.
	OnEarlier bool      `json:"onEarlier"`
	At        time.Time `json:"at"`
}

func (f *Failure) Error() string { return f.Step + " " + f.Reason }

// Find opens the newest state that a request can take as it is, and notes the use. It gives nil if there is none.
func (s Store) Find(request Request) *State {
	if request.Fresh {
		return nil
	}
	key := request.Key.String()
	for _, id := range slices.Backward(s.ids()) {
		if keyOf(id) != key {
			continue
		}
		found := s.open(id)
		if found != nil && request.Accepts(found.Commit) && request.HasLayer(found.Layer()) {
			_ = os.Chtimes(found.dir, time.Time{}, time.Now()) // without it, the state only goes sooner
			return found
		}
		found.Close()
	}
	return nil
}

// Ensure finds a state or makes it. However many commands ask at once, one of
// them makes it, and a failure leaves no state. The caller must Close the result.
func (s Store) Ensure(ctx context.Context, request Request) (*State, error) {
	key := request.Key.String()
	if found := s.Find(request); found != nil {
		s.sweepIfDue()
		return found, nil
	}
	lock, err := state.Await(ctx, func() (*state.Lock, error) { return state.TryLockFile(s.path(makingName, key)) }, request.Waiting)
	if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	if found := s.Find(request); found != nil {
		return found, nil
	}
	failurePath := s.path(makingName, key+failedSuffix)
	if failure, err := state.ReadJSON[Failure](failurePath); err == nil && failure.At.After(request.Since) && failure.At.Before(time.Now()) {
		return nil, &failure
	}
	made, err := s.make(ctx, key, request)
	if failure, isOwn := errors.AsType[*Failure](err); isOwn {
		failure.At = time.Now()
		_ = state.WriteJSONUnsynced(failurePath, failure) // without it, those who wait try for themselves
	}
	if err != nil {
		return nil, err
	}
	// Those who wait need not wait for this too.
	lock.Unlock()
	s.sweep()
	return made, nil
}

const failedSuffix = ".failed"

func (s Store) make(ctx context.Context, key string, request Request) (*State, error) {
	scratch, err := s.newScratch()
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	dir := filepath.Join(scratch.Dir, draftName)
	// A draft that has become a state is no longer there.
	defer s.forget(dir)
	draft := Draft{Layer: filepath.Join(dir, layerName), Tree: filepath.Join(dir, treeName), Scratch: filepath.Join(scratch.Dir, workName)}
	if err := errors.Join(os.Mkdir(dir, state.DirMode), os.Mkdir(draft.Scratch, state.DirMode)); err != nil {
		return nil, err
	}
	if !request.Fresh {
		draft.Earlier = s.lastFor(request)
		defer draft.Earlier.Close()
	}
	if err := request.Make(ctx, draft); err != nil {
		return nil, err
	}
	sizes, err := layer.Measure(ctx, []string{dir})
	if err != nil {
		return nil, err
	}
	depth := 0
	if draft.Earlier != nil {
		depth = draft.Earlier.Depth + 1
	}
	return s.publish(dir, Record{
		ID: newID(key), Line: request.Key.Line, Ground: request.Key.Ground, Commit: request.Commit, Private: request.Key.PrivateTo != "",
		Depth: depth, InferredFrom: request.InferredFrom, Created: time.Now().UTC(), Size: sizes[dir],
	})
}

// The parts of a scratch folder of the store: the state that is being made, and its Draft's Scratch.
const (
	draftName = "state"
	workName  = "work"
)

// deepest bounds what earlier setups leave lying about. An engine also stacks only about 125 layers.
const deepest = 40

// newScratch also clears away what killed commands have left.
func (s Store) newScratch() (*state.Scratch, error) {
	others, _ := os.ReadDir(s.path(scratchName))
	for _, other := range others {
		dir := s.path(scratchName, other.Name())
		work := filepath.Join(dir, workName)
		if s.EndBox != nil && filetree.Exists(work) && !state.IsLocked(dir) {
			s.EndBox(work)
			s.forget(filepath.Join(dir, draftName))
		}
	}
	return state.NewScratch(s.path(scratchName))
}

// lastFor opens the newest state that a request's setup can run on top of, or gives nil.
func (s Store) lastFor(request Request) *State {
	var last Record
	for _, id := range s.ids() {
		record, err := s.read(id)
		isOfLine := err == nil && record.Line == request.Key.Line && record.Ground == request.Key.Ground && !record.Private
		if isOfLine && record.Created.After(last.Created) && request.Accepts(record.Commit) {
			last = record
		}
	}
	found := s.open(last.ID)
	if found != nil && found.Depth < deepest && request.HasLayer(found.Layer()) {
		return found
	}
	found.Close()
	return nil
}

// publish turns a finished draft's folder into a state.
func (s Store) publish(dir string, record Record) (*State, error) {
	if err := state.WriteJSONUnsynced(filepath.Join(dir, recordName), record); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.path(statesName), state.DirMode); err != nil {
		return nil, err
	}
	// A power cut must not leave a finished name on unfinished files.
	if err := filetree.Flush(dir); err != nil {
		return nil, err
	}
	// The lock moves with the folder, so no sweep can take the state before its maker has used it.
	lock, err := state.ShareDir(dir)
	if err != nil {
		return nil, err
	}
	made := &State{Record: record, dir: s.path(statesName, record.ID), lock: lock}
	if err = os.Rename(dir, made.dir); err == nil {
		err = state.SyncDir(s.path(statesName))
	}
	if err != nil {
		made.Close()
		return nil, err
	}
	return made, nil
}
