package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
)

// replacedName holds what landings overwrote. It goes to the trash with the copy.
const replacedName = "replaced"

// same reports whether a file or link is alike in two trees.
func same(a, b *filetree.Dir, path string) bool {
	describe := func(root *filetree.Dir) (text string) {
		_ = root.At(path, func(dir *filetree.Dir, name string) error {
			stat, err := dir.Stat(name)
			target, _ := dir.Readlink(name)
			text = fmt.Sprint(stat.Mode&^0o7000, stat.Size, target)
			return err
		})
		return text
	}
	if describe(a) != describe(b) {
		return false
	}
	aFile, aErr := a.OpenFile(path)
	bFile, bErr := b.OpenFile(path)
	defer aFile.Close()
	defer bFile.Close()
	if aErr != nil || bErr != nil {
		return filetree.Absent(aErr) && filetree.Absent(bErr)
	}
	aChunk, bChunk := make([]byte, 32<<10), make([]byte, 32<<10)
	for {
		n, _ := aFile.Read(aChunk)
		if m, _ := bFile.Read(bChunk); !bytes.Equal(aChunk[:n], bChunk[:m]) {
			return false
		} else if n == 0 {
			return true
		}
	}
}

// pending returns the origin's marks of the changed paths that it does not have
// yet. It fails if the origin has changes of its own there.
func (d *delta) pending() (todo map[string]string, err error) {
	todo = map[string]string{}
	var conflicts []string
	changes := func(path string) bool {
		_, changed := d.now[path]
		return changed
	}
	err = filetree.Between(d.Origin, d.frozen(), func(origin, frozen *filetree.Dir) error {
		for _, path := range slices.Sorted(maps.Keys(d.now)) {
			theirs, ours := d.now[path], markAt(origin, path)
			if (!isFileMark(theirs) && theirs == ours) || (isFileMark(theirs) && isFileMark(ours) && same(origin, frozen, path)) {
				continue
			}
			todo[path] = ours
			if ours != d.known[path].origin || (theirs != "" && obstacleTo(origin, path, theirs == folderMark, changes) != "") {
				conflicts = append(conflicts, path)
			}
		}
		return nil
	})
	switch {
	case err != nil:
	case len(conflicts) > 0:
		err = fmt.Errorf("%s has changed too since it was copied, so nothing was landed: compare %s with the copy in %s, and land again once the two are alike",
			d.Origin, Some(conflicts), d.Path)
	case len(todo) == 0:
		err = ErrNothingToLand
	}
	return todo, err
}

func (d *delta) prepare(_ context.Context, turn *Turn, _ Squash) (Landing, error) {
	if _, err := d.pending(); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (Notes, error) { return nil, d.land(context.WithoutCancel(ctx), turn) }, nil
}

// land does first all that can fail for lack of space, and then only renames.
func (d *delta) land(ctx context.Context, turn *Turn) error {
	// The user may have changed something while the question was open.
	todo, err := d.pending()
	if err != nil {
		return err
	}
	landing := unfinished{Swap: swap{Tree: d.Origin, Stage: filepath.Join(d.Origin, stageName)}, Copy: d.dir}
	files := &landing.Swap
	if err := d.stage(ctx, files, todo); err != nil {
		return errors.Join(fmt.Errorf("nothing was landed: %w", err), files.discard())
	}
	if err = turn.record(landing); err == nil {
		err = files.apply()
	}
	if err == nil {
		err = filetree.Flush(d.Origin)
	}
	if err != nil {
		undoErr := d.store.undoCopyLanding(landing)
		if undoErr == nil {
			undoErr = turn.forget()
		}
		return errors.Join(fmt.Errorf("nothing was landed: %w", err), undoErr)
	}
	if err := turn.forget(); err != nil {
		return err
	}
	if err := files.discard(); err != nil {
		return err
	}
	return d.noteLanded()
}

func (d *delta) stage(ctx context.Context, files *swap, todo map[string]string) error {
	var replaced []string
	for path, ours := range todo {
		if isFileMark(ours) {
			replaced = append(replaced, path)
		}
	}
	keptAt := filepath.Join(d.dir, replacedName, time.Now().UTC().Format("20060102T150405.000000"))
	if err := copyEach(ctx, d.Origin, keptAt, replaced); err != nil {
		return err
	}
	if err := files.makeStage(); err != nil {
		return err
	}
	err := filetree.Between(d.frozen(), files.newFiles(), func(frozen, staged *filetree.Dir) error {
		for _, path := range slices.Sorted(maps.Keys(todo)) {
			if d.now[path] == "" {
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
	return filetree.SyncFilesystems(files.Stage, d.dir)
}

// stageOne stages a file or folder, with the folders above it as private as the copy's.
func (d *delta) stageOne(ctx context.Context, frozen, staged *filetree.Dir, path string) error {
	if path == "." || markAt(staged, path) != "" {
		return nil
	}
	if err := d.stageOne(ctx, frozen, staged, filepath.Dir(path)); err != nil {
		return err
	}
	return staged.At(path, func(to *filetree.Dir, name string) error {
		if mode, isFolder := d.folderModes[path]; isFolder {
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

// noteLanded records that the two sides agree again.
func (d *delta) noteLanded() error {
	err := filetree.Walk(d.Origin, func(origin *filetree.Dir) error {
		for path, mark := range d.now {
			if mark == "" {
				delete(d.known, path)
			} else {
				d.known[path] = marks{markAt(origin, path), mark}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := d.saveManifest(d.known); err != nil {
		return err
	}
	return filetree.SyncFilesystems(d.Origin, d.dir)
}

// undoCopyLanding puts the origin's files back. Moving them has changed their
// marks, which must not pass for edits at the next landing.
func (s Store) undoCopyLanding(landing unfinished) error {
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
	c, err := s.OpenCopy(landing.Copy)
	if err != nil {
		return nil //nolint:nilerr // the copy has been removed since
	}
	known, err := c.loadManifest()
	if err != nil {
		return nil //nolint:nilerr // its next review says so
	}
	_ = filetree.Walk(files.Tree, func(origin *filetree.Dir) error {
		for path, identity := range moved {
			if isFileMark(identity) && identityAt(origin, path) == identity && known[path].origin == files.Steps[path].Old {
				known[path] = marks{markAt(origin, path), known[path].copy}
			}
		}
		return nil
	})
	return c.saveManifest(known)
}
