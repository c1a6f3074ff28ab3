package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// WithEmptyTree calls use with a copy of r whose working tree is a new temporary
// folder, and which has no index.
func (r Repo) WithEmptyTree(use func(Repo) error) error {
	dir, err := os.MkdirTemp("", "paddock-tree-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(r.WithTree(dir).WithoutIndex())
}

// WithAttributes is WithEmptyTree with a commit's .gitattributes files in the
// folder. A filter or merge driver that runs there finds nothing that a box wrote.
func (r Repo) WithAttributes(ctx context.Context, commit string, use func(Repo) error) error {
	return r.WithEmptyTree(func(r Repo) error {
		if err := r.writeAttributes(ctx, commit); err != nil {
			return err
		}
		return use(r)
	})
}

func (r Repo) writeAttributes(ctx context.Context, commit string) error {
	files, err := r.Differences(ctx, EmptyTree(commit), commit, ":(glob)**/.gitattributes")
	if err != nil {
		return err
	}
	// Git follows no link to read attributes.
	files = slices.DeleteFunc(files, func(d Difference) bool { return !d.New.Mode.IsFile() || !filepath.IsLocal(d.Path) })
	ids := make([]string, len(files))
	for i, file := range files {
		ids[i] = file.New.ID
	}
	var writeErr error
	err = r.EachBlob(ctx, ids, LargestInMemory, func(i int, text []byte) {
		path := filepath.Join(r.Dir, files[i].Path)
		if writeErr == nil {
			writeErr = os.MkdirAll(filepath.Dir(path), 0o700)
		}
		if writeErr == nil {
			writeErr = os.WriteFile(path, text, 0o600)
		}
	})
	return errors.Join(err, writeErr)
}
