package land

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/place"
	"paddock/internal/place/dircopy"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
)

// replacedName holds what landings overwrote. It goes to the trash with the copy.
const replacedName = "replaced"

// A folderLanding brings a copy's changed files to its origin.
type folderLanding struct{ *dircopy.Snapshot }

// pending returns the changed paths at which the origin still differs from the
// copy, each with the origin's fingerprint. It fails if the user has changed one too.
func (d folderLanding) pending() (todo map[string]string, err error) {
	todo = map[string]string{}
	var conflicts []string
	changes := func(path string) bool {
		_, changed := d.Changed[path]
		return changed
	}
	err = filetree.Between(d.Origin, d.FilesDir(), func(origin, frozen *filetree.Dir) error {
		for _, path := range slices.Sorted(maps.Keys(d.Changed)) {
			theirs, ours := d.Changed[path], filetree.FingerprintAt(origin, path)
			if (!filetree.IsFileFingerprint(theirs) && theirs == ours) || (filetree.IsFileFingerprint(theirs) && filetree.IsFileFingerprint(ours) && filetree.SameFile(origin, frozen, path)) {
				continue
			}
			todo[path] = ours
			if !d.IsAsCopied(path, ours) || (theirs != "" && filetree.ObstacleTo(origin, path, theirs == filetree.FolderFingerprint, changes) != "") {
				conflicts = append(conflicts, path)
			}
		}
		return nil
	})
	switch {
	case err != nil:
	case len(conflicts) > 0:
		err = fmt.Errorf("%s has changed too since it was copied, so nothing was landed: compare %s with the copy in %s, and land again once the two are alike",
			d.Origin, place.FirstFew(conflicts), d.Path)
	case len(todo) == 0:
		err = ErrNothingToLand
	}
	return todo, err
}

func (d folderLanding) stage(ctx context.Context, files *swap, todo map[string]string) error {
	var replaced []string
	for path, ours := range todo {
		if filetree.IsFileFingerprint(ours) {
			replaced = append(replaced, path)
		}
	}
	keptAt := filepath.Join(d.Dir, replacedName, time.Now().UTC().Format("20060102T150405.000000"))
	if err := filetree.CopyPaths(ctx, d.Origin, keptAt, replaced); err != nil {
		return err
	}
	if err := files.makeStage(); err != nil {
		return err
	}
	err := filetree.Between(d.FilesDir(), files.newFiles(), func(frozen, staged *filetree.Dir) error {
		for _, path := range slices.Sorted(maps.Keys(todo)) {
			if d.Changed[path] == "" {
				files.takeAway(path, todo[path])
				continue
			}
			if err := d.stageOne(ctx, frozen, staged, path); err != nil {
				return err
			}
			files.put(staged, path, todo[path])
		}
		return nil
	})
	if err != nil {
		return err
	}
	return filetree.SyncFilesystems(files.Stage, d.Dir)
}

// stageOne stages a file or folder. The folders above it get the permissions that they have in the copy.
func (d folderLanding) stageOne(ctx context.Context, frozen, staged *filetree.Dir, path string) error {
	if path == "." || filetree.FingerprintAt(staged, path) != "" {
		return nil
	}
	if err := d.stageOne(ctx, frozen, staged, filepath.Dir(path)); err != nil {
		return err
	}
	return staged.At(path, func(to *filetree.Dir, name string) error {
		if mode, isFolder := d.FolderModes[path]; isFolder {
			return to.Mkdir(name, mode|0o700)
		}
		err := frozen.At(path, func(from *filetree.Dir, _ string) error { return filetree.Copier{}.Entry(ctx, from, name, to, name) })
		if err != nil {
			return err
		}
		// Its time is now, so that make sees it as new.
		return to.SetModified(name, unix.Timespec{Nsec: portable.TimeNow})
	})
}

func (d folderLanding) prepare(l *lock) Landing {
	return func(ctx context.Context) (place.Notes, error) { return nil, d.land(context.WithoutCancel(ctx), l) }
}

// land does first all that can fail for lack of space, and then only renames.
func (d folderLanding) land(ctx context.Context, l *lock) error {
	// The user may have changed something while the question was open.
	todo, err := d.pending()
	if err != nil {
		return err
	}
	files := &swap{Tree: d.Origin, Stage: filepath.Join(d.Origin, stageName)}
	if err := d.stage(ctx, files, todo); err != nil {
		return errors.Join(notLanded(err), files.discard())
	}
	landing := journal{Swap: *files, Copy: d.Dir}
	err = l.apply(landing)
	if err == nil {
		err = filetree.Flush(d.Origin)
	}
	if err != nil {
		undoErr := l.undoCopyLanding(landing)
		if undoErr == nil {
			undoErr = l.forget()
		}
		return errors.Join(notLanded(err), undoErr)
	}
	if err := l.forget(); err != nil {
		return err
	}
	if err := files.discard(); err != nil {
		return err
	}
	return d.NoteLanded()
}

// undoCopyLanding puts the origin's files back. Moving them has changed their
// fingerprints, which must not pass for edits at the next landing.
func (l *lock) undoCopyLanding(landing journal) error {
	files := landing.Swap
	moved := map[string]string{}
	_ = filetree.Walk(files.oldFiles(), func(old *filetree.Dir) error {
		for path, step := range files.Steps {
			moved[path] = identityAt(old, step.oldName())
		}
		return nil
	})
	if err := files.undo(); err != nil {
		return err
	}
	c, err := dircopy.Open(l.store, landing.Copy)
	if err != nil {
		return nil //nolint:nilerr // the copy has been removed since
	}
	return c.RefreshFingerprints(func(origin *filetree.Dir, path, recorded string) bool {
		return filetree.IsFileFingerprint(moved[path]) && identityAt(origin, path) == moved[path] && recorded == files.Steps[path].Old
	})
}
