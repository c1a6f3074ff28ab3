package git

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// Verbatim is a line of attributes with which Git stores and writes every file byte for byte.
const Verbatim = "* -text -ident !eol !filter !working-tree-encoding"

// WithoutIndex returns a copy of r that cannot take attributes out of a checkout's index.
func (r Repo) WithoutIndex() Repo { return r.WithIndex("/nonexistent/index") }

// UpdateIndex runs git update-index on the paths, if there are any.
func (r Repo) UpdateIndex(ctx context.Context, paths []string, options ...string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := r.Feed(ctx, JoinFields(paths), slices.Concat([]string{"update-index"}, options, []string{"-z", "--stdin"})...)
	return err
}

// SetEntries puts entries in the index by their paths, and looks at no file.
// An absent entry removes its path.
func (r Repo) SetEntries(ctx context.Context, entries map[string]Entry) error {
	var removed, added []string
	for path, entry := range entries {
		if entry.Mode == Absent {
			removed = append(removed, path)
		} else {
			added = append(added, fmt.Sprintf("%o %s\t%s", entry.Mode, entry.ID, path))
		}
	}
	if err := r.UpdateIndex(ctx, removed, "--force-remove"); err != nil {
		return err
	}
	_, err := r.Feed(ctx, JoinFields(added), "update-index", "-z", "--index-info")
	return err
}

// Staged compares a commit with the index.
func (r Repo) Staged(ctx context.Context, commit string) ([]Difference, error) {
	fields, err := r.Fields(ctx, nil, "diff-index", "--cached", "-z", "--no-renames", "--ignore-submodules=none", commit, "--")
	return parseDifferences(fields), err
}

// WriteTree stores the index as a tree.
func (r Repo) WriteTree(ctx context.Context) (string, error) { return r.Run(ctx, "write-tree") }

// WriteEntries writes files into the folder dir, which it makes. It needs a working
// tree, for its attributes, and leaves that and the index alone.
func (r Repo) WriteEntries(ctx context.Context, entries map[string]Entry, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	files := maps.Clone(entries)
	maps.DeleteFunc(files, func(_ string, e Entry) bool { return !e.Mode.IsBlob() })
	if len(files) == 0 {
		return nil
	}
	index := dir + ".index"
	defer os.Remove(index)
	r = r.WithIndex(index).WithConfig("core.sparseCheckout=false", "index.sparse=false")
	if err := r.SetEntries(ctx, files); err != nil {
		return err
	}
	_, err := r.Run(ctx, "checkout-index", "--all", "--prefix="+dir+"/")
	return err
}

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

// TreeWith returns a tree like the given one, with other entries at some paths.
func (r Repo) TreeWith(ctx context.Context, tree string, entries map[string]Entry) (edited string, err error) {
	err = r.WithEmptyTree(func(repo Repo) error {
		repo = repo.WithIndex(filepath.Join(repo.Dir, "index")).WithConfig("core.protectNTFS=false", "core.sparseCheckout=false")
		if _, err := repo.Run(ctx, "read-tree", tree); err != nil {
			return err
		}
		if err := repo.SetEntries(ctx, entries); err != nil {
			return err
		}
		edited, err = repo.WriteTree(ctx)
		return err
	})
	return edited, err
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

// LargestPointer is the most that Git LFS reads of a pointer.
const LargestPointer = 1024

// ParsePointer returns the name and size of the content that a pointer of Git
// LFS stands for. Any text that is not in the usual form gives nothing.
func ParsePointer(text string) (name string, size int64) {
	const form = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"
	_, _ = fmt.Sscanf(text, form, &name, &size)
	if sum, _ := hex.DecodeString(name); len(sum) != 32 || text != fmt.Sprintf(form, hex.EncodeToString(sum), size) {
		return "", 0
	}
	return name, size
}

// LargeFilePath is where Git LFS keeps the content of that name, from a Git directory.
func LargeFilePath(name string) string {
	return filepath.Join("lfs", "objects", name[:2], name[2:4], name)
}
