package checkpoint

import (
	"context"
	"path/filepath"
	"slices"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
)

// originals are the files that a place was made with, at the paths where it may differ from that now.
type originals struct {
	// dir has them. A path that it lacks had no file.
	dir   string
	paths []string
	// lost are further paths, whose files cannot be had any more.
	lost []string
}

// storeStart works out the first checkpoint, which is the place as it was made. It does
// that afterwards, from the first capture, so that no task waits for it at its start.
func (s *Store) storeStart(ctx context.Context, now capture) (start State, err error) {
	err = s.withReader(func(r gitrepo.Scratch, scratch string) error {
		var old originals
		if w, isWorktree := s.source.(*worktreeSource); isWorktree {
			old, start.Position, err = s.originalsOfWorktree(ctx, w, r, now, scratch)
		} else {
			c := s.source.(*copySource)
			old.dir, start.Position = c.Origin, c.start(ctx, now.Position)
			old.paths, old.lost, err = c.Originals()
		}
		if err != nil {
			return err
		}
		return filetree.Walk(old.dir, func(root *filetree.Dir) error { return s.importStart(ctx, root, old, now, &start) })
	})
	return start, err
}

func (s *Store) importStart(ctx context.Context, root *filetree.Dir, old originals, now capture, start *State) error {
	// What is ignored now is taken to have been there, so that a rewind leaves it alone.
	then := entries{}
	for path, found := range now.entries {
		if found.kind == ignored || found.kind == nested || found.kind == tooLarge {
			then[path] = found
		}
	}
	todo := edit{base: now.Tree, remove: slices.Concat(old.paths, old.lost)}
	for _, path := range old.lost {
		then[path] = entry{kind: unreadable}
	}
	for _, path := range old.paths {
		if stat := filetree.StatAt(root, path); stat.Mode != 0 && !filetree.IsDir(&stat) {
			then[path], todo.write = entry{saved, filestamp.Of(&stat)}, append(todo.write, path)
		}
	}
	todo.leaveOutLargest(then)
	return s.importing(ctx, todo.base, func(im *importer) (err error) {
		im.remove(todo.remove...)
		for _, path := range todo.write {
			if then[path], err = im.addFile(root, path); err != nil {
				return err
			}
		}
		var unsaved string
		unsaved, start.LeftOut = then.unsaved()
		start.Unsaved = s.blobID([]byte(unsaved))
		start.Tree, err = im.finish(unsaved)
		return err
	})
}

// originalsOfWorktree checks out the floor's version of each file that is not byte for byte the floor's now.
func (s *Store) originalsOfWorktree(ctx context.Context, w *worktreeSource, r gitrepo.Scratch, now capture, scratch string) (old originals, at gitrepo.Position, err error) {
	old.dir = scratch
	if s.log.Floor == "" {
		return old, now.Position, nil // its record was lost, so the first that is known of it must do
	}
	at.Head = s.log.Floor
	if at.Index, err = r.TreeOf(ctx, at.Head); err != nil {
		return old, at, err
	}
	differences, err := r.Differences(ctx, now.Tree, at.Index)
	if err != nil {
		return old, at, err
	}
	files := map[string]git.Entry{}
	for _, d := range differences {
		if now.entries[d.Path].kind == tooLarge && d.New.Mode.IsBlob() {
			continue
		}
		old.paths, files[d.Path] = append(old.paths, d.Path), d.New
	}
	old.dir = filepath.Join(scratch, "files")
	return old, at, w.own.CheckOutEntries(ctx, at.Head, files, old.dir)
}
