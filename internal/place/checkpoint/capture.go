package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"paddock/internal/git"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
)

const (
	// LargestFile is the size above which a file is left out.
	LargestFile = 32 << 20
	// LargestSave is the most that one checkpoint adds. Beyond it, the largest files are left out.
	LargestSave = 512 << 20
	// mostNamed is how many of the files that were left out a checkpoint names.
	mostNamed = 20
)

// capture stores the place as it is now, and lists no checkpoint. Its entries have every
// file. It also takes the files at the paths in also, whether or not they are ignored.
func (s *Store) capture(ctx context.Context, also ...string) (capture, error) {
	return s.captureWith(ctx, false, also)
}

// captureQuickly is capture with entries only for the folders that have changed. The first checkpoint needs all.
func (s *Store) captureQuickly(ctx context.Context) (capture, error) {
	return s.captureWith(ctx, len(s.log.Checkpoints) > 0, nil)
}

func (s *Store) captureWith(ctx context.Context, quickly bool, also []string) (now capture, err error) {
	if err := s.prepare(ctx); err != nil {
		return now, err
	}
	last := s.loadCapture()
	now = capture{State: last.State, Rules: s.source.rules(), Began: filestamp.Now(), Size: last.Size}
	if now.PositionKey, err = s.source.positionKey(ctx); err != nil {
		return now, err
	}
	if now.PositionKey != last.PositionKey {
		if now.Position, err = s.storePosition(ctx, last.Position); err != nil {
			return now, err
		}
	}
	err = filetree.Walk(s.place.Info().Path, func(root *filetree.Dir) error {
		if err := s.scanInto(ctx, root, &last, &now, quickly); err != nil {
			return err
		}
		for _, path := range also {
			if stat := filetree.StatAt(root, path); filetree.IsRegular(&stat) || filetree.IsLink(&stat) {
				now.entries[path] = entry{saved, filestamp.Of(&stat)}
			}
		}
		return s.storeFiles(ctx, root, last, &now)
	})
	now.changed = len(now.folders) > 0 || now.PositionKey != last.PositionKey
	return now, err
}

// scanInto fills in the files of now. It leaves last with entries for the same folders.
func (s *Store) scanInto(ctx context.Context, root *filetree.Dir, last, now *capture, quickly bool) (err error) {
	var unchanged map[string]bool
	sameRules, sameIndex := last.Tree != "" && last.Rules == now.Rules, last.Index == now.Index
	if quickly && sameRules && sameIndex {
		unchanged = unchangedFolders(root, *last)
	}
	last.open(func(folder string) bool { return unchanged[folder] })
	known := last.entries
	if !sameIndex {
		// An ignored file may have been added by force.
		known = maps.Clone(known)
		maps.DeleteFunc(known, func(_ string, e entry) bool { return e.kind == ignored })
	}
	var result *scanner
	if sameRules {
		result, err = scan(ctx, root, s.source, known, unchanged)
	}
	if !sameRules || errors.Is(err, errRulesChanged) {
		last.open(func(string) bool { return false })
		result, err = scan(ctx, root, s.source, nil, nil)
	}
	if err != nil {
		return err
	}
	now.listings, now.entries, now.folders = last.listings, result.found, result.folders
	return nil
}

// storeFiles brings the tree of now up to date with its entries.
func (s *Store) storeFiles(ctx context.Context, root *filetree.Dir, last capture, now *capture) (err error) {
	var todo edit
	if last.Tree == "" {
		if todo, err = s.editOfFloor(ctx, root, now.entries); err != nil {
			return err
		}
	} else {
		todo = editBetween(last, now.entries)
	}
	todo.leaveOutLargest(now.entries)
	unsaved, _ := now.unsaved()
	if last.Tree != "" && len(todo.write)+len(todo.remove) == 0 && s.blobID([]byte(unsaved)) == last.Unsaved {
		return nil
	}
	err = s.importing(ctx, todo.base, func(im *importer) error {
		im.remove(todo.remove...)
		for _, path := range todo.write {
			found, err := im.addFile(root, path)
			if err != nil {
				return err
			}
			if found.kind == 0 {
				delete(now.entries, path)
			} else {
				now.entries[path] = found
			}
		}
		unsaved, now.LeftOut = now.unsaved()
		now.Unsaved = s.blobID([]byte(unsaved))
		now.Size += im.size
		now.Tree, err = im.finish(unsaved)
		return err
	})
	if err != nil {
		// In case the store no longer has the tree that the last capture names.
		s.forgetCapture()
		return fmt.Errorf("save the files of %s: %w", s.name, err)
	}
	return nil
}

// An edit turns a stored tree into the files as they are.
type edit struct {
	base          string
	write, remove []string
}

func editBetween(last capture, now entries) edit {
	todo := edit{base: last.Tree}
	stillThere := 0
	for path, found := range now {
		before, known := last.entries[path]
		if known {
			stillThere++
		}
		switch {
		case isFolder(path):
		case found.kind != saved && before.kind == saved:
			todo.remove = append(todo.remove, path)
		case found.kind != saved:
		case before.kind == tooLarge && before.stamp == found.stamp:
			now[path] = before
		case before.kind != saved || before.stamp != found.stamp || !before.stamp.Reliable(last.Began):
			todo.write = append(todo.write, path)
		}
	}
	if stillThere == len(last.entries) {
		return todo
	}
	for path, before := range last.entries {
		if _, found := now[path]; !found && before.kind == saved && !isFolder(path) {
			todo.remove = append(todo.remove, path)
		}
	}
	return todo
}

// leaveOutLargest keeps an edit within the limits.
func (e *edit) leaveOutLargest(now entries) {
	slices.SortFunc(e.write, func(a, b string) int {
		return cmp.Or(cmp.Compare(now[a].stamp.Size, now[b].stamp.Size), cmp.Compare(a, b))
	})
	var total int64
	for i, path := range e.write {
		size := now[path].stamp.Size
		if total += size; size <= LargestFile && total <= LargestSave {
			continue
		}
		for _, large := range e.write[i:] {
			now[large] = entry{tooLarge, now[large].stamp}
		}
		e.write, e.remove = e.write[:i], append(e.remove, e.write[i:]...)
		break
	}
	slices.Sort(e.write)
}

// unsaved is that of the entries, with those of the folders that have not changed.
func (c *capture) unsaved() (list string, leftOut []string) {
	all := entries{}
	for path, found := range c.entries {
		if found.kind != saved {
			all[path] = found
		}
	}
	for _, l := range c.listings {
		for name, found := range l.all() {
			if found.kind != saved {
				all[l.path+name] = found
			}
		}
	}
	return all.unsaved()
}

// unsaved lists all that is there and not saved, and names the first few that a user would expect to be.
func (all entries) unsaved() (list string, leftOut []string) {
	var paths []string
	for path, found := range all {
		if found.kind != 0 && found.kind != saved && found.kind != gitEntry {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	for _, path := range paths {
		if found := all[path].kind; (found == tooLarge || found == unreadable) && len(leftOut) < mostNamed {
			leftOut = append(leftOut, path)
		}
	}
	return git.JoinFields(paths), leftOut
}
