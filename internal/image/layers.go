package image

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/image/layer"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

// noChange is what a step links to if it left the files as they were.
const noChange = "none"

// ownership goes into each key. Without a range of IDs all files of a layer are
// root's, so such a layer must not be reused once the user has a range.
func ownership() string {
	if userns.HasRange() {
		return "owners"
	}
	return "one owner"
}

// Dirs returns the directories of layers.
func (s *Store) Dirs(layers []string) []string {
	dirs := make([]string, len(layers))
	for i, id := range layers {
		dirs[i] = id
		if !filepath.IsAbs(id) {
			dirs[i] = s.path(layersDir, id, "fs")
		}
	}
	return dirs
}

func (s *Store) hasLayer(id string) bool {
	_, err := os.Stat(s.Dirs([]string{id})[0])
	return err == nil && (filepath.IsAbs(id) || !s.mayBeTorn(id))
}

// commit moves a finished directory into the store in one step.
func (s *Store) commit(dir, id string) error {
	folder := dir + ".layer"
	if err := os.Mkdir(folder, state.DirMode); err != nil {
		return err
	}
	if err := os.Symlink(bootID(), filepath.Join(folder, unsyncedLink)); err != nil {
		return err
	}
	if err := os.Rename(dir, filepath.Join(folder, "fs")); err != nil {
		return err
	}
	// A layer that a power cut may have torn goes out with the scratch folder.
	if err := os.Rename(s.path(layersDir, id), dir+".torn"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.unsynced.Store(true)
	return moveInto(folder, s.path(layersDir, id))
}

// moveInto renames to a path of the store, whose folder may not exist yet.
func moveInto(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), state.DirMode); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// Step returns the layer that work makes at dir, a path in the folder scratch,
// or "" if that changed nothing. Work runs once for a key, unless again is set.
// Each time its layer gets a new ID, since the files may differ.
func (s *Store) Step(ctx context.Context, key string, again bool, work func(dir, scratch string) error) (id string, err error) {
	key = Key(key, ownership())
	link := s.path(stepsDir, key)
	done := func() bool {
		if id, _ = os.Readlink(link); id == noChange {
			id = ""
			return !again
		}
		return !again && id != "" && s.hasLayer(id)
	}
	if done() {
		return id, nil
	}
	lock, err := s.Lock(ctx, key, "the same step")
	if err != nil {
		return "", err
	}
	defer lock.Unlock()
	if done() {
		return id, nil
	}
	err = s.inScratch(func(scratch string) error {
		dir, target := filepath.Join(scratch, "fs"), noChange
		if err := work(dir, scratch); err != nil {
			return err
		}
		id = ""
		if !isEmpty(dir) {
			id = Key(rand.Text())
			target = id
			if err := s.commit(dir, id); err != nil {
				return err
			}
		}
		pending := filepath.Join(scratch, "link")
		if err := os.Symlink(target, pending); err != nil {
			return err
		}
		return moveInto(pending, link)
	})
	return id, s.Explain(err)
}

func isEmpty(dir string) bool {
	file, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = file.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// Fit merges the lowest layers until at most limit are left.
func (s *Store) Fit(ctx context.Context, layers []string, limit int) ([]string, error) {
	for len(layers) > limit {
		lowest := layers[:limit]
		merged, err := s.Step(ctx, Key("merge", Key(lowest...)), false, func(dir, _ string) error {
			s.Progress.Note("merging layers: the image has more than one mount takes")
			return layer.Change{Dir: dir, From: layer.Source{Dirs: s.Dirs(lowest)}, Patterns: []string{"/"}, Dest: "/"}.Apply(ctx)
		})
		if err != nil {
			return nil, err
		}
		layers = slices.Concat(Stack(nil, merged), layers[limit:])
	}
	return layers, nil
}

// Stack returns layers with id on top. An overlay takes no directory twice,
// and the upper of two equal layers hides all of the lower.
func Stack(layers []string, id string) []string {
	if id == "" {
		return layers
	}
	return append(slices.DeleteFunc(slices.Clone(layers), func(other string) bool { return other == id }), id)
}

// Cache returns a directory that lasts from build to build, which create makes
// the first time.
func (s *Store) Cache(ctx context.Context, key string, create func(dir string) error) (string, error) {
	key = Key("cache", key, ownership())
	cache := s.path(cachesDir, key, "fs")
	lock, err := s.Lock(ctx, key, "a cache")
	if err != nil {
		return "", err
	}
	defer lock.Unlock()
	if _, err := os.Stat(cache); err == nil {
		return cache, nil
	}
	return cache, s.inScratch(func(scratch string) error {
		if err := create(filepath.Join(scratch, "fs")); err != nil {
			return err
		}
		return moveInto(scratch, filepath.Dir(cache))
	})
}

// ContextIndex returns where a build may keep the digests of files.
func (s *Store) ContextIndex(key string) string { return s.path(contextsDir, key) }
