package checkpoint

import (
	"cmp"
	"context"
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

// capture stores the place as it is now, and lists no checkpoint. It also takes
// the files at the paths in also, whether or not they are ignored.
func (s *Store) capture(ctx context.Context, also ...string) (now capture, err error) {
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
	var stored bool
	err = filetree.Walk(s.place.Info().Path, func(root *filetree.Dir) error {
		if now.entries, err = scan(ctx, root, s.source, choicesThatHold(last, now)); err != nil {
			return err
		}
		for _, path := range also {
			if stat := filetree.StatAt(root, path); filetree.IsRegular(&stat) || filetree.IsLink(&stat) {
				now.entries[path] = entry{saved, filestamp.Of(&stat)}
			}
		}
		stored, err = s.storeFiles(ctx, root, last, &now)
		return err
	})
	if err != nil {
		return now, err
	}
	now.changed = stored || now.PositionKey != last.PositionKey || now.Rules != last.Rules || len(now.entries) != len(last.entries)
	return now, nil
}

// choicesThatHold returns the entries of the last capture about which the source need not be asked again.
func choicesThatHold(last, now capture) entries {
	switch {
	case last.Rules != now.Rules:
		return nil
	case last.Index == now.Index:
		return last.entries
	}
	// An ignored file may have been added by force.
	known := maps.Clone(last.entries)
	maps.DeleteFunc(known, func(_ string, e entry) bool { return e.kind == ignored })
	return known
}

// storeFiles brings the tree of now up to date with its entries, and reports whether it had to read any.
func (s *Store) storeFiles(ctx context.Context, root *filetree.Dir, last capture, now *capture) (stored bool, err error) {
	var todo edit
	if last.Tree == "" {
		if todo, err = s.editOfFloor(ctx, root, now.entries); err != nil {
			return false, err
		}
	} else {
		todo = editBetween(last, now.entries)
	}
	todo.leaveOutLargest(now.entries)
	unsaved, _ := now.entries.unsaved()
	if last.Tree != "" && len(todo.write)+len(todo.remove) == 0 && s.blobID([]byte(unsaved)) == last.Unsaved {
		return false, nil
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
		unsaved, now.LeftOut = now.entries.unsaved()
		now.Unsaved = s.blobID([]byte(unsaved))
		now.Size += im.size
		now.Tree, err = im.finish(unsaved)
		return err
	})
	if err != nil {
		// In case the store no longer has the tree that the last capture names.
		s.forgetCapture()
		return false, fmt.Errorf("save the files of %s: %w", s.name, err)
	}
	return true, nil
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
