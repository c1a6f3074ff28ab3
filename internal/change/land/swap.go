package land

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
)

// stageName is the folder in which a landing's files wait.
const stageName = ".dabs-landing"

// A swap changes many files of the user's tree, all or none. The new files are
// ready in a stage beforehand and the old ones move there, so it takes only
// renames, and renames undo it. It knows its own files by their inodes.
type swap struct {
	Tree, Stage string
	// Steps say what happens at each path.
	Steps map[string]swapStep
}

type swapStep struct {
	// Old is the fingerprint of what the tree has now, and empty for nothing.
	Old string
	// New is the identity of the staged file, FolderFingerprint, or empty for nothing.
	New string
	// FolderMode is that of the folder which is made or taken away.
	FolderMode uint32
	// Number names the old file in the stage.
	Number int
}

func (s *swap) newFiles() string { return filepath.Join(s.Stage, "new") }

func (s *swap) oldFiles() string { return filepath.Join(s.Stage, "old") }

// makeStage makes an empty stage. The caller puts the new files below newFiles.
func (s *swap) makeStage() error {
	s.Steps = map[string]swapStep{}
	if err := s.discard(); err != nil {
		return err
	}
	for _, dir := range []string{s.Stage, s.newFiles(), s.oldFiles()} {
		if err := os.Mkdir(dir, 0o777); err != nil {
			return err
		}
	}
	return nil
}

func (s *swap) discard() error {
	if s.Stage == "" {
		return nil
	}
	return filetree.Remove(s.Stage)
}

// identityAt is like a fingerprint, but a rename does not change it.
func identityAt(root *filetree.Dir, path string) string {
	stat := filetree.StatAt(root, path)
	if stat.Mode == 0 || filetree.IsDir(&stat) {
		return filetree.FingerprintAt(root, path)
	}
	return fmt.Sprintf("%x.%x.%x", stat.Ino, stat.Size, stat.Mtim.Nano())
}

func (s *swap) stepAt(path string) swapStep {
	step, known := s.Steps[path]
	if !known {
		step.Number = len(s.Steps)
	}
	return step
}

// put plans to bring in the staged file or folder at path, with the folders above
// it. old is the fingerprint of what it replaces.
func (s *swap) put(staged *filetree.Dir, path, old string) {
	for ; path != "."; path = filepath.Dir(path) {
		step, stat := s.stepAt(path), filetree.StatAt(staged, path)
		if step.New != "" {
			return
		}
		step.New, step.FolderMode = identityAt(staged, path), portable.Mode(&stat)&0o777
		if old != "" {
			step.Old = old
		}
		s.Steps[path], old = step, ""
	}
}

// takeAway plans to remove a file, or a folder if that is empty by then.
func (s *swap) takeAway(path, old string) {
	if old != "" {
		step := s.stepAt(path)
		step.Old = old
		s.Steps[path] = step
	}
}

func (s *swap) takeAwayEmptyParents(path string) {
	for above := filepath.Dir(path); above != "." && s.Steps[above].Old == ""; above = filepath.Dir(above) {
		s.takeAway(above, filetree.FolderFingerprint)
	}
}

// paths lists parents before their children.
func (s *swap) paths() []string { return slices.Sorted(maps.Keys(s.Steps)) }

func (s *swap) open(use func(tree, staged, old *filetree.Dir) error) error {
	return filetree.Walk(s.Tree, func(tree *filetree.Dir) error {
		return filetree.Walk(s.Stage, func(stage *filetree.Dir) error {
			return stage.In("new", func(staged *filetree.Dir) error {
				return stage.In("old", func(old *filetree.Dir) error { return use(tree, staged, old) })
			})
		})
	})
}

// apply carries out the steps, and stops at the first failure. The caller then calls undo.
func (s *swap) apply() error {
	paths := s.paths()
	return s.open(func(tree, staged, old *filetree.Dir) error {
		// What goes for good, or changes its kind, makes room first.
		for _, path := range slices.Backward(paths) {
			step := s.Steps[path]
			if step.Old == "" || (step.New != "" && filetree.IsFileFingerprint(step.Old) == filetree.IsFileFingerprint(step.New)) {
				continue
			}
			if err := step.moveOut(tree, path, old); err != nil {
				return err
			}
		}
		for _, path := range paths {
			if err := s.Steps[path].moveIn(tree, path, staged, old); err != nil {
				return err
			}
		}
		return nil
	})
}

// oldName is where the step's old file waits. An empty folder there stands for one that was taken away.
func (step swapStep) oldName() string { return strconv.Itoa(step.Number) }

func (step swapStep) moveOut(tree *filetree.Dir, path string, old *filetree.Dir) error {
	now := filetree.FingerprintAt(tree, path)
	if step.Old == filetree.FolderFingerprint {
		if entries, err := tree.List(path); err != nil || len(entries) > 0 {
			return nil // it holds files of the user's, or is no folder any more
		}
	}
	if now != step.Old {
		return fmt.Errorf("%s changed in the meantime: try again", path)
	}
	return tree.At(path, func(dir *filetree.Dir, name string) error {
		if step.Old != filetree.FolderFingerprint {
			return dir.Rename(name, old, step.oldName())
		}
		// Only rmdir is sure to take no file along.
		stat, _ := dir.Stat(name)
		if err := old.Mkdir(step.oldName(), portable.Mode(&stat)&0o777); err != nil {
			return err
		}
		_ = dir.Unlink(name)
		return nil
	})
}

func (step swapStep) moveIn(tree *filetree.Dir, path string, staged, old *filetree.Dir) error {
	now := filetree.FingerprintAt(tree, path)
	switch {
	case step.New == "", step.New == filetree.FolderFingerprint && now == filetree.FolderFingerprint:
		return nil
	case step.New == filetree.FolderFingerprint:
		// The note tells undo that this folder is ours.
		if err := old.WriteFile("made-"+step.oldName(), nil); err != nil {
			return err
		}
		return tree.At(path, func(dir *filetree.Dir, name string) error { return dir.Mkdir(name, step.FolderMode) })
	case now == filetree.FolderFingerprint:
		if err := filetree.RemoveEmptyFolders(tree, path); err != nil {
			return err
		}
	case now != "":
		if err := step.moveOut(tree, path, old); err != nil {
			return err
		}
	}
	return staged.At(path, func(from *filetree.Dir, name string) error {
		return tree.At(path, func(to *filetree.Dir, _ string) error { return from.Rename(name, to, name) })
	})
}

// undo reverses as much of apply as has happened, in this process or in one
// that was killed. A file that the user has written since then stays.
func (s *swap) undo() error {
	paths := s.paths()
	err := s.open(func(tree, _, old *filetree.Dir) error {
		var failures []error
		for _, path := range slices.Backward(paths) {
			step := s.Steps[path]
			if filetree.IsFileFingerprint(step.New) && identityAt(tree, path) == step.New {
				failures = append(failures, tree.At(path, (*filetree.Dir).Unlink))
			} else if filetree.FingerprintAt(old, "made-"+step.oldName()) != "" && filetree.FingerprintAt(tree, path) == filetree.FolderFingerprint {
				_ = tree.At(path, (*filetree.Dir).Unlink) // it stays if it holds files of the user's
			}
		}
		for _, path := range paths {
			name := s.Steps[path].oldName()
			if filetree.FingerprintAt(old, name) != "" && filetree.FingerprintAt(tree, path) == "" {
				failures = append(failures, tree.MakeAt(path, func(dir *filetree.Dir, base string) error { return old.Rename(name, dir, base) }))
			}
		}
		return errors.Join(failures...)
	})
	if err != nil && filetree.Exists(s.oldFiles()) {
		return err
	}
	return s.discard()
}
