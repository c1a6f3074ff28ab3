package image

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"paddock/internal/sys/state"
)

// The folders of the store.
const (
	layersDir   = "layers"   // ID/fs, and whatever a driver derives from it
	namesDir    = "names"    // a record for each image
	stepsDir    = "steps"    // a link from each build step to its layer
	cachesDir   = "caches"   // what RUN --mount=type=cache keeps
	contextsDir = "contexts" // digests of the files that builds copy
	holdsDir    = "holds"    // which layers each box uses
	locksDir    = "locks"
	workDir     = "tmp"
)

// A Store is the images of one user, which dabs and dim share. Nothing is
// pruned while it is open.
type Store struct {
	Progress Progress
	dabsDir  string
	open     *state.Lock
	unsynced atomic.Bool
}

// Open opens the store under dabsDir.
func Open(ctx context.Context, dabsDir string, progress Progress) (*Store, error) {
	return open(ctx, dabsDir, progress, state.TryShareFile, "a prune")
}

func open(ctx context.Context, dabsDir string, progress Progress, try func(string) (*state.Lock, error), blocker string) (s *Store, err error) {
	s = &Store{Progress: progress.OrSilent(), dabsDir: dabsDir}
	if s.open, err = s.await(ctx, s.path("lock"), try, blocker); err != nil {
		return nil, err
	}
	return s, nil
}

// Close ends the use of the store. Further calls do nothing.
func (s *Store) Close() {
	if s.unsynced.Swap(false) {
		s.syncInBackground()
	}
	s.open.Unlock()
	s.Progress.Done()
}

func (s *Store) path(parts ...string) string {
	return filepath.Join(s.dabsDir, "store", filepath.Join(parts...))
}

// Lock waits until no other command has the key. Work says what that command does.
func (s *Store) Lock(ctx context.Context, key, work string) (*state.Lock, error) {
	return s.await(ctx, s.path(locksDir, key), state.TryLockFile, work)
}

func (s *Store) await(ctx context.Context, path string, try func(string) (*state.Lock, error), work string) (*state.Lock, error) {
	lock, err := state.Await(ctx, func() (*state.Lock, error) { return try(path) },
		func() { s.Progress.Note("waiting for " + work + " in another command") })
	return lock, s.Explain(err)
}

// inScratch lends a folder on the store's filesystem, so that what work makes can be renamed into place.
func (s *Store) inScratch(work func(scratch string) error) error {
	scratch, err := state.NewScratch(s.path(workDir))
	if err != nil {
		return err
	}
	defer scratch.Close()
	return work(scratch.Dir)
}

func (s *Store) list(folder string) []string {
	entries, _ := os.ReadDir(s.path(folder))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// Explain says what to do about a full disk. It compares text, because that is
// all that a userns.Job passes back.
func (s *Store) Explain(err error) error {
	const advice = "free some space there, for example with: dabs prune"
	if err == nil || strings.Contains(err.Error(), advice) {
		return err
	}
	for _, full := range []error{syscall.ENOSPC, syscall.EDQUOT} {
		if strings.Contains(strings.ToLower(err.Error()), full.Error()) {
			return fmt.Errorf("%w\nthe disk that holds %s is full: %s", err, s.path(), advice)
		}
	}
	return err
}

// A record is the image that a name last stood for.
type record struct {
	Version state.Version `json:"version"`
	Image   Image         `json:"image"`
	Seen    string        `json:"seen,omitempty"` // the version of a local origin
}

// read gives a record whose layers are all there. Any other is as good as
// none, since everything in the store can be made again.
func (s *Store) read(key string) (record, bool) {
	r, err := state.ReadJSON[record](s.path(namesDir, key+".json"))
	return r, err == nil && !slices.ContainsFunc(r.Image.Layers, func(id string) bool { return !s.hasLayer(id) })
}

// write stores a record. The caller holds the lock on key.
func (s *Store) write(key string, r record) error {
	if err := os.MkdirAll(s.path(namesDir), state.DirMode); err != nil {
		return err
	}
	return state.WriteJSONUnsynced(s.path(namesDir, key+".json"), r)
}

// Remember lists a built image under key, and returns it with its ID and age.
func (s *Store) Remember(ctx context.Context, key string, image Image) (Image, error) {
	image.ID = Key(KeyOf(image.Config), Key(image.Layers...))
	if old, ok := s.read(key); ok && old.Image.ID == image.ID {
		return old.Image, nil
	}
	lock, err := s.Lock(ctx, key, "a build")
	if err != nil {
		return image, err
	}
	defer lock.Unlock()
	image.Created = time.Now().UTC()
	return image, s.Explain(s.write(key, record{Image: image}))
}
