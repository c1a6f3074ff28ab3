package image

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"paddock/internal/image/layer"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

// A Listed image has its size, shared layers included, and the boxes that use it.
type Listed struct {
	Image
	Size  int64    `json:"size"`
	Boxes []string `json:"boxes"`
	file  string   // its record
}

// List returns every image that could boot, by name.
func (s *Store) List(ctx context.Context) ([]Listed, error) {
	users, err := s.layerUsers()
	if err != nil {
		s.Progress.Note(err.Error())
	}
	return s.listWith(ctx, users)
}

func (s *Store) listWith(ctx context.Context, users layerUsers) ([]Listed, error) {
	var images []Listed
	for _, file := range s.list(namesDir) {
		if r, ok := s.read(strings.TrimSuffix(file, ".json")); ok {
			images = append(images, Listed{Image: r.Image, file: s.path(namesDir, file)})
		}
	}
	staged, _ := os.ReadDir(filepath.Join(s.dabsDir, stagedDir))
	for _, entry := range staged {
		if image, found, _ := s.Staged(entry.Name()); found {
			images = append(images, Listed{Image: image})
		}
	}
	var dirs []string
	for _, image := range images {
		dirs = append(dirs, s.Dirs(image.Layers)...)
	}
	sizes, err := layer.Measure(ctx, dirs)
	if err != nil {
		return nil, err
	}
	for i, image := range images {
		images[i].Boxes = users.of(image.Image)
		for _, dir := range s.Dirs(image.Layers) {
			images[i].Size += sizes[dir]
		}
	}
	slices.SortFunc(images, func(a, b Listed) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Origin, b.Origin)) })
	return images, nil
}

// Pruned is what a prune did, or would do.
type Pruned struct {
	Removed []Listed `json:"removed"`
	Kept    []Listed `json:"kept"`
	// Freed counts the removed images, earlier builds and build caches.
	Freed int64 `json:"freed"`
}

// PruneOptions are the choices of a prune.
type PruneOptions struct {
	Dry bool
	// Force also forgets images that boxes use. Their layers stay until those boxes are gone.
	Force bool
}

// Prune deletes whatever can be pulled or built again and no box uses.
// Staged images always stay: Paddock did not make them and could not again.
func Prune(ctx context.Context, dabsDir string, progress Progress, options PruneOptions) (Pruned, error) {
	pruned := Pruned{Removed: []Listed{}, Kept: []Listed{}}
	lock, blocker := state.TryLockFile, "a pull, build or boot"
	if options.Dry {
		lock, blocker = state.TryShareFile, "a prune"
	}
	s, err := open(ctx, dabsDir, progress, lock, blocker)
	if err != nil {
		return pruned, err
	}
	defer s.Close()
	users, err := s.layerUsers()
	if err != nil {
		return pruned, err
	}
	images, err := s.listWith(ctx, users)
	if err != nil {
		return pruned, err
	}
	for _, image := range images {
		if image.Kind == Staged || (len(image.Boxes) > 0 && !options.Force) {
			pruned.Kept = append(pruned.Kept, image)
		} else {
			pruned.Removed = append(pruned.Removed, image)
		}
	}
	trees := s.unusedTrees(users, pruned.Kept)
	sizes, err := layer.Measure(ctx, trees)
	for _, size := range sizes {
		pruned.Freed += size
	}
	if err != nil || options.Dry {
		return pruned, err
	}
	discardErr := s.discard(trees)
	forgetErr := s.forget(users, pruned.Kept) // even after a failure: some layers are gone
	return pruned, errors.Join(discardErr, forgetErr)
}

func (s *Store) unusedTrees(users layerUsers, kept []Listed) (trees []string) {
	for _, folder := range []string{workDir, cachesDir, layersDir} {
		for _, name := range s.list(folder) {
			info, err := os.Lstat(s.path(folder, name))
			if err == nil && info.IsDir() && (folder != layersDir || len(users[name]) == 0) {
				trees = append(trees, s.path(folder, name))
			}
		}
	}
	for _, image := range kept {
		if image.Kind == Staged && len(image.Boxes) == 0 {
			// The copies that the driver made for boxes of other users.
			copies, _ := fs.Glob(os.DirFS(image.Origin), "rootfs.as-[0-9]*-[0-9]*")
			for _, name := range copies {
				trees = append(trees, filepath.Join(image.Origin, name))
			}
		}
	}
	return trees
}

// discard first moves each tree out of use, so that none is ever found half deleted.
func (s *Store) discard(trees []string) error {
	if err := os.MkdirAll(s.path(workDir), state.DirMode); err != nil {
		return err
	}
	for i, tree := range trees {
		aside := s.path(workDir, Key(tree)+".pruned")
		if os.Rename(tree, aside) == nil {
			trees[i] = aside
		}
	}
	// Deleting mostly waits for the disk, so several workers help even on one core.
	const workers = 8
	var deleting errgroup.Group
	for batch := range slices.Chunk(trees, len(trees)/workers+1) {
		deleting.Go(func() error { return userns.RemoveAll(batch...) })
	}
	return deleting.Wait()
}

// forget deletes the small files that led to what is gone.
func (s *Store) forget(users layerUsers, kept []Listed) error {
	files := []string{s.path(contextsDir), s.path(locksDir)}
	for _, name := range s.list(namesDir) {
		if file := s.path(namesDir, name); !slices.ContainsFunc(kept, func(image Listed) bool { return image.file == file }) {
			files = append(files, file)
		}
	}
	for _, name := range s.list(stepsDir) {
		id, _ := os.Readlink(s.path(stepsDir, name))
		if len(users[id]) == 0 && (id != noChange || len(users) == 0) {
			files = append(files, s.path(stepsDir, name))
		}
	}
	return userns.RemoveAll(files...)
}
