package git

import (
	"context"
	"fmt"
	"strings"
)

// A Version is one side of a file that has a conflict.
type Version struct {
	Entry
	// Stage is 1 for the common ancestor's, 2 for ours and 3 for theirs.
	Stage int
	Path  string
}

// MergeWithVersions is MergeTreeWithMarkers for a merge that is left in an index,
// and so needs each version of the files that conflict.
func (r Repo) MergeWithVersions(ctx context.Context, ours, theirs string) (tree string, conflicts []Version, err error) {
	fields, err := r.Fields(ctx, nil, "merge-tree", "--write-tree", "--no-messages", "-z", ours, theirs)
	if err != nil && (!ExitedWith(err, 1) || len(fields) == 0) {
		return "", nil, err
	}
	for _, field := range fields[1:] {
		var v Version
		var about string
		about, v.Path, _ = strings.Cut(field, "\t")
		if _, err := fmt.Sscanf(about, "%o %s %d", &v.Mode, &v.ID, &v.Stage); err == nil {
			conflicts = append(conflicts, v)
		}
	}
	return fields[0], conflicts, nil
}

// MergeTrees is MergeTreeWithMarkers for trees, or commits whose history is not to count.
// Trial commits name the common ancestor, so the answer holds even if history was rewritten.
func (r Repo) MergeTrees(ctx context.Context, ancestor, ours, theirs string) (tree string, conflicts []string, err error) {
	if ancestor, err = r.TrialCommit(ctx, ancestor+"^{tree}"); err != nil {
		return "", nil, err
	}
	if ours, err = r.TrialCommit(ctx, ours+"^{tree}", ancestor); err != nil {
		return "", nil, err
	}
	if theirs, err = r.TrialCommit(ctx, theirs+"^{tree}", ancestor); err != nil {
		return "", nil, err
	}
	// With no attributes, the merge runs no driver, and none can drop a side's lines.
	err = r.WithEmptyTree(func(r Repo) (err error) {
		tree, conflicts, err = r.MergeTreeWithMarkers(ctx, ours, theirs)
		return err
	})
	return tree, conflicts, err
}
