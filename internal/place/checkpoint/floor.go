package checkpoint

import (
	"context"
	"path/filepath"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/parallel"
)

// editOfFloor is the edit of a capture that has none before it. It reads every file,
// and leaves out those that are byte for byte what the floor has.
func (s *Store) editOfFloor(ctx context.Context, root *filetree.Dir, now entries) (todo edit, err error) {
	floor := map[string]git.Entry{}
	if s.log.Floor != "" {
		if todo.base, floor, err = s.readFloor(ctx); err != nil {
			return todo, firstOf(s.checkFloor(ctx), err)
		}
	}
	var files []string
	for path, found := range now {
		if found.kind == saved && !isFolder(path) {
			files = append(files, path)
		}
	}
	same := make([]bool, len(files))
	parallel.For(len(files), 64, func(i int) {
		same[i] = ctx.Err() == nil && s.isStoredAs(root, files[i], floor[files[i]])
	})
	for i, path := range files {
		if !same[i] {
			todo.write = append(todo.write, path)
		}
	}
	for path := range floor {
		if now[path].kind != saved {
			todo.remove = append(todo.remove, path)
		}
	}
	return todo, ctx.Err()
}

func (s *Store) isStoredAs(root *filetree.Dir, path string, stored git.Entry) bool {
	if stored.Mode != git.Link {
		return stored.Mode.IsFile() && gitindex.HasContent(root, path, stored)
	}
	target, mode, _, err := readEntry(root, path)
	return err == nil && mode == git.Link && s.blobID(target) == stored.ID
}

// readFloor returns the floor's tree with its files, and copies its folders' objects into the store.
func (s *Store) readFloor(ctx context.Context) (tree string, files map[string]git.Entry, err error) {
	files = map[string]git.Entry{}
	err = s.withReader(func(r gitrepo.Scratch, _ string) error {
		if tree, err = r.TreeOf(ctx, s.log.Floor); err != nil {
			return err
		}
		all, err := r.DifferencesWithFolders(ctx, git.EmptyTree(tree), tree)
		if err != nil {
			return err
		}
		const folder git.Mode = 0o40000
		folders := []string{tree}
		for _, d := range all {
			if d.New.Mode == folder {
				folders = append(folders, d.New.ID)
			} else {
				files[d.Path] = d.New
			}
		}
		_, err = r.Feed(ctx, git.Lines(folders), "pack-objects", "--quiet", "--window=0", filepath.Join(s.packDir(), floorPack))
		return err
	})
	return tree, files, err
}
