package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/guard"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
)

// arrivingName is what a file is called in its folder until it is whole.
const arrivingName = ".dabs-arriving"

// An update takes a place from a capture to other files and commits. A box may be writing
// meanwhile, so no link is followed, and a file is replaced only if it is as it was saved.
type update struct {
	from  capture
	files []git.Difference
	// committed are files that may be too large to save, and that a commit has as the capture found them.
	committed map[string]bool
	// stage has the new files.
	stage string
	to    gitrepo.Position
	// reason is for the reflog, and message for a merge that is in progress.
	reason, message string
}

func newEntries(differences []git.Difference) map[string]git.Entry {
	files := map[string]git.Entry{}
	for _, d := range differences {
		files[d.Path] = d.New
	}
	return files
}

// isAsSaved reports whether what is at a path can go without loss. A folder has nothing of its own to lose.
func (u *update) isAsSaved(dir *filetree.Dir, name string) bool {
	stat, err := dir.Stat(name)
	if err != nil || (!filetree.IsRegular(&stat) && !filetree.IsLink(&stat)) {
		return true
	}
	path := dir.Path + name
	found := u.from.entries[path]
	return found.stamp == filestamp.Of(&stat) && (found.kind == saved || (found.kind == tooLarge && u.committed[path]))
}

// checkNoneInTheWay refuses an update that would take along something that the capture lacks.
func (s *Store) checkNoneInTheWay(u *update) error {
	changing := newEntries(u.files)
	changes := func(path string) bool { _, found := changing[path]; return found }
	var inTheWay []string
	err := filetree.Walk(s.place.Info().Path, func(root *filetree.Dir) error {
		for _, d := range u.files {
			if obstacle := filetree.ObstacleTo(root, d.Path, false, changes); obstacle != "" && d.New.Mode != git.Absent {
				inTheWay = append(inTheWay, obstacle)
			}
			_ = root.At(d.Path, func(dir *filetree.Dir, name string) error {
				if !u.isAsSaved(dir, name) {
					inTheWay = append(inTheWay, d.Path)
				}
				return nil
			})
		}
		return nil
	})
	if err != nil || len(inTheWay) == 0 {
		return err
	}
	return fmt.Errorf("nothing was changed, as these files of %s are in the way, and no checkpoint has them as they are: %s\n"+
		"if they are being written, try again or stop the task; if they are ignored or too large, move them", s.name, place.FirstFew(slices.Compact(inTheWay)))
}

// apply saves a checkpoint with the given reason, and then changes the place. It cannot be interrupted.
// Whenever it is killed, each file is whole, and that checkpoint has all that was there before.
func (s *Store) apply(ctx context.Context, u *update, reason string) (before Checkpoint, notes place.Notes, err error) {
	if err := s.checkNoneInTheWay(u); err != nil {
		return before, nil, err
	}
	before, err = s.record(ctx, u.from, Checkpoint{Reason: reason}, func(newest Checkpoint) bool { return newest.holds(u.from.State) })
	if err != nil {
		return before, nil, err
	}
	if notes, err = s.change(context.WithoutCancel(ctx), u); err != nil {
		err = fmt.Errorf("%s was changed only in part: %w\nto go back to where it was: dabs rewind %[1]s %[3]s", s.name, err, before.ID)
	}
	return before, notes, err
}

func (s *Store) change(ctx context.Context, u *update) (notes place.Notes, err error) {
	tree, began := s.place.Info().Path, filestamp.Now()
	var written []string
	writeErr := filetree.Between(u.stage, tree, func(stage, root *filetree.Dir) (err error) {
		written, err = u.changeFiles(ctx, stage, root)
		return err
	})
	// A checkpoint may have caught a repository before the guard did. Even a failure may have written some of it.
	disarmed, disarmErr := guard.DisarmAround(ctx, tree, git.Paths(u.files), began)
	if err := errors.Join(writeErr, disarmErr); err != nil {
		return nil, place.ExplainUnreadable(err)
	}
	if notes, err = s.source.moveTo(ctx, u.from.Position, u.to, u.reason, u.message); err != nil {
		return notes, err
	}
	if len(disarmed) > 0 {
		notes.Add("a box made a repository among the files, so what Git might have run there now ends in %s: %s", gitrepo.AsideSuffix, place.FirstFew(disarmed))
	}
	if len(written) > 0 {
		return notes, fmt.Errorf("these were written meanwhile, and stay as they are: %s", place.FirstFew(written))
	}
	return notes, filetree.SyncFilesystems(tree, s.place.Info().Repository)
}

// changeFiles returns the paths that it left alone, since they were written after the capture.
func (u *update) changeFiles(ctx context.Context, stage, root *filetree.Dir) (written []string, err error) {
	// What goes makes room first, since a file may become a folder, or a folder a file.
	for _, d := range u.files {
		if d.New.Mode != git.Absent {
			continue
		}
		err := root.At(d.Path, func(dir *filetree.Dir, name string) error {
			if !u.isAsSaved(dir, name) {
				written = append(written, d.Path)
				return nil
			}
			return dir.Unlink(name)
		})
		if err != nil && !filetree.Absent(err) {
			return written, err
		}
		removeEmptyParents(root, d.Path)
	}
	for _, d := range u.files {
		if d.New.Mode == git.Absent {
			continue
		}
		err := root.MakeAt(d.Path, func(dir *filetree.Dir, name string) error {
			replaced, err := u.replace(ctx, stage, dir, name)
			if !replaced {
				written = append(written, d.Path)
			}
			return err
		})
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func removeEmptyParents(root *filetree.Dir, path string) {
	for folder := filepath.Dir(path); folder != "."; folder = filepath.Dir(folder) {
		if root.At(folder, (*filetree.Dir).RemoveFolder) != nil {
			return
		}
	}
}

// replace brings in one file by a rename, which replaces a link and never writes through it.
func (u *update) replace(ctx context.Context, stage, dir *filetree.Dir, name string) (replaced bool, err error) {
	path := dir.Path + name
	if err := u.keepPermissions(stage, dir, name); err != nil {
		return false, err
	}
	if err := dir.Unlink(arrivingName); err != nil {
		return false, err
	}
	defer func() {
		if !replaced {
			_ = dir.Unlink(arrivingName)
		}
	}()
	err = stage.At(path, func(from *filetree.Dir, _ string) error {
		return filetree.Copier{}.Entry(ctx, from, name, dir, arrivingName)
	})
	if err != nil || !u.isAsSaved(dir, name) {
		return false, err
	}
	if stat, _ := dir.Stat(name); filetree.IsDir(&stat) {
		if err := filetree.RemoveEmptyFolders(dir, name); err != nil {
			return false, err
		}
	}
	err = dir.Rename(arrivingName, dir, name)
	return err == nil, err
}

// keepPermissions gives a staged file the permissions of the one that it replaces. A checkpoint
// knows only whether a file can be run, and a private one must not be opened up.
func (u *update) keepPermissions(stage, dir *filetree.Dir, name string) error {
	old, _ := dir.Stat(name)
	staged := filetree.StatAt(stage, dir.Path+name)
	if !filetree.IsRegular(&old) || !filetree.IsRegular(&staged) {
		return nil
	}
	mode := portable.Mode(&old)&0o666 | 0o400
	if staged.Mode&0o100 != 0 {
		mode |= mode & 0o444 >> 2
	}
	return os.Chmod(filepath.Join(u.stage, dir.Path, name), os.FileMode(mode))
}
