package git

import (
	"context"
	"fmt"
	"slices"
)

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
