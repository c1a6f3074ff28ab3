package change

import (
	"context"

	"paddock/internal/git"
)

// Since returns what is new in a merge to someone who read an earlier proposal of the
// same work. Give the result to Describe; it cannot be landed. What came only from the
// base is left out, so an amend shows as its edit, and a plain rebase as nothing.
//
// The earlier change is made again on today's base, and compared with today's result.
// Where it conflicts, or follows a rename to a file that the reader never saw, the
// file's whole change is shown. Those files are in whole.
//
// The caller must have kept the earlier proposal's objects from garbage collection.
func Since(ctx context.Context, repo git.Repo, earlier Proposal, now Merge) (news Merge, whole []string, err error) {
	read, err := TryMerge(ctx, repo, earlier)
	if err != nil {
		return Merge{}, nil, err
	}
	if read.from == now.from {
		return Between(read.to, now.to), nil, nil
	}
	replayed, conflicts, err := repo.MergeTrees(ctx, read.from, now.from, read.to)
	if err != nil {
		return Merge{}, nil, err
	}
	readChanges, err := read.Differences(ctx, repo)
	if err != nil {
		return Merge{}, nil, err
	}
	applies := map[string]bool{}
	for _, d := range readChanges {
		applies[d.Path] = true
	}
	for _, path := range conflicts {
		applies[path] = false
	}
	replayedChanges, err := repo.Differences(ctx, now.from, replayed)
	if err != nil {
		return Merge{}, nil, err
	}
	fromBase := map[string]git.Entry{}
	for _, d := range replayedChanges {
		if !applies[d.Path] {
			fromBase[d.Path] = d.Old
			whole = append(whole, d.Path)
		}
	}
	if len(whole) > 0 {
		replayed, err = repo.TreeWith(ctx, replayed, fromBase)
	}
	return Between(replayed, now.to), whole, err
}
