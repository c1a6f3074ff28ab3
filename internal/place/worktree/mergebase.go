package worktree

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
)

// A BaseMerge is what bringing its base into a worktree gives.
type BaseMerge struct {
	// Onto is the base's branch, and Commits counts those that come from it.
	Onto    string
	Commits int
	// Finished says that an earlier merge, whose conflicts were resolved, is committed first.
	Finished bool
	// To has a merge in progress if there are conflicts.
	To gitrepo.Position
	// Files are those that change, uncommitted ones included.
	Files []git.Difference
	// Uncommitted are the paths whose files differed from the last commit before the merge.
	Uncommitted []string
	Message     string
}

// MergeBase merges the base with the commits, the index and the files of a worktree that
// stands at from. It writes the new files into the folder stage and the new objects into the
// repository, and changes no ref and no file. Only the base's attributes apply.
func (w *Worktree) MergeBase(ctx context.Context, from gitrepo.Position, scratch, stage string) (*BaseMerge, error) {
	snapshot, err := w.Snapshot(ctx, scratch)
	if err != nil {
		return nil, err
	}
	m := &baseMerger{Snapshot: snapshot.(*Snapshot), BaseMerge: &BaseMerge{To: from}}
	m.git, m.base, m.Onto = m.ParentRepo.Bare(), m.common.Base, m.common.Onto
	m.Message = fmt.Sprintf("Merge branch '%s' into %s", m.Onto, w.Branch)
	if err := m.check(ctx); err != nil {
		return nil, err
	}
	// The tree of the index may be only in a checkpoint.
	if m.To.Index, _, err = m.OwnRepo.StoreIndex(ctx); err != nil {
		return nil, err
	}
	if m.To.Merging != "" {
		if m.To.Head, err = m.commit(ctx, m.To.Index, m.To.Head, m.To.Merging); err != nil {
			return nil, err
		}
		m.To.Merging, m.Finished = "", true
	}
	incoming, err := m.git.RevList(ctx, git.Revisions{Wanted: []string{m.base}, Except: []string{m.To.Head}})
	if err != nil {
		return nil, err
	}
	if m.Commits = len(incoming); m.Commits > 0 {
		if err := m.merge(ctx); err != nil {
			return nil, err
		}
	} else if !m.Finished {
		return m.BaseMerge, nil
	}
	return m.BaseMerge, m.write(ctx, stage)
}

type baseMerger struct {
	*Snapshot
	*BaseMerge
	git  git.Repo
	base string
}

func (m *baseMerger) check(ctx context.Context) error {
	switch conflicted := m.To.ConflictedPaths(); {
	case m.OntoRef == "":
		return fmt.Errorf("%s has no base branch: check one out in %s", m.Node, m.Origin)
	case len(conflicted) > 0:
		return fmt.Errorf("%s is in the middle of a conflict: resolve and add %s, or go back with dabs rewind %[1]s", m.Node, place.FirstFew(conflicted))
	case m.To.BoxCommit != "":
		return fmt.Errorf("the box of %s is not on its branch: finish any rebase there, and run git switch %s", m.Node, m.Branch)
	case m.Commit != m.To.Head:
		return fmt.Errorf("%s made a commit in the meantime: try again", m.Node)
	case m.common.Tree == "":
		return fmt.Errorf("the checkout of %s, %s, is gone", m.Node, m.Tree)
	}
	if forks, err := m.git.MergeBases(ctx, m.base, m.Commit); err != nil {
		return err
	} else if len(forks) == 0 {
		return fmt.Errorf("%s shares no history with %s: rebase it onto that", m.Node, m.Onto)
	}
	return m.CheckOnBranch(ctx, m.OwnRepo)
}

func (m *baseMerger) commit(ctx context.Context, tree string, parents ...string) (string, error) {
	sign := m.ParentRepo.Settings.IsOn("commit.gpgsign")
	return m.git.WriteCommit(ctx, git.Commit{Tree: tree, Parents: parents, Message: m.Message, Sign: sign})
}

// A mergedTree has markers in the files that conflict.
type mergedTree struct {
	tree      string
	conflicts []git.Version
}

// merge does what git stash, git merge and git stash pop would, with each conflict shown once.
func (m *baseMerger) merge(ctx context.Context) error {
	merged, err := m.mergeEach(ctx, m.To.Head+"^{tree}", m.To.Index, m.common.Tree)
	if err != nil {
		return err
	}
	committed, staged, files := merged[0], merged[1], merged[2]
	differences, err := m.git.Differences(ctx, m.common.Tree, files.tree)
	if err != nil {
		return err
	}
	for _, d := range differences {
		// A submodule's own files stay as they are, as after git merge.
		if !d.New.Mode.IsBlob() {
			d.New = git.Entry{}
		}
		if d.Old.Mode.IsBlob() || d.New.Mode.IsBlob() {
			m.BaseMerge.Files = append(m.BaseMerge.Files, d)
		}
	}
	edited, err := m.git.Differences(ctx, m.To.Head, m.common.Tree)
	if err != nil {
		return err
	}
	m.Uncommitted = git.Paths(edited)
	// Where only what is committed or staged conflicts, the uncommitted file is the resolution.
	unsettled := slices.Concat(committed.conflicts, staged.conflicts)
	if m.To.Index, err = m.settle(ctx, staged.tree, files, unsettled); err != nil {
		return err
	}
	if m.To.Index, err = m.withoutPlantedSubmodules(ctx, m.To.Index); err != nil {
		return err
	}
	switch {
	case len(files.conflicts) > 0:
		m.To.Merging, m.To.Conflicts = m.base, gitrepo.FormatConflicts(files.conflicts)
	case m.ParentRepo.IsAncestor(ctx, m.To.Head, m.base):
		m.To.Head = m.base
	default:
		tree, err := m.settle(ctx, committed.tree, files, committed.conflicts)
		if err != nil {
			return err
		}
		m.To.Head, err = m.commit(ctx, tree, m.To.Head, m.base)
		return err
	}
	return nil
}

// mergeEach merges the base with each of some trees that stand on the worktree's commit.
func (m *baseMerger) mergeEach(ctx context.Context, trees ...string) (merged []mergedTree, err error) {
	theirs := m.base
	if m.common.Squashed != "" {
		// What has landed as a squash is not merged a second time.
		if theirs, err = m.git.TrialCommit(ctx, m.base+"^{tree}", m.base, m.common.Squashed); err != nil {
			return nil, err
		}
	}
	// As in a landing, a merge driver runs in a folder with nothing that a box wrote.
	err = m.git.WithAttributes(ctx, m.base, func(g git.Repo) error {
		for _, tree := range trees {
			ours, err := g.TrialCommit(ctx, tree, m.To.Head)
			if err != nil {
				return err
			}
			var result mergedTree
			if result.tree, result.conflicts, err = g.MergeWithVersions(ctx, ours, theirs); err != nil {
				return err
			}
			merged = append(merged, result)
		}
		return nil
	})
	return merged, err
}

// settle returns a tree with the merged files' entries at the paths of some conflicts,
// and with no entry where those files conflict themselves.
func (m *baseMerger) settle(ctx context.Context, tree string, files mergedTree, conflicts []git.Version) (string, error) {
	if len(conflicts)+len(files.conflicts) == 0 {
		return tree, nil
	}
	differences, err := m.git.Differences(ctx, tree, files.tree)
	if err != nil {
		return "", err
	}
	unsettled := map[string]bool{}
	for _, v := range conflicts {
		unsettled[v.Path] = true
	}
	entries := map[string]git.Entry{}
	for _, d := range differences {
		if unsettled[d.Path] {
			entries[d.Path] = d.New
		}
	}
	for _, v := range files.conflicts {
		entries[v.Path] = git.Entry{}
	}
	return m.git.TreeWith(ctx, tree, entries)
}

// withoutPlantedSubmodules keeps a new submodule out of the user's index if a box has put a
// repository at its path. A plain git status would obey that repository's config.
func (m *baseMerger) withoutPlantedSubmodules(ctx context.Context, tree string) (string, error) {
	differences, err := m.OwnRepo.Git().Staged(ctx, tree)
	planted := map[string]git.Entry{}
	for _, d := range differences {
		if d.Old.Mode == git.Submodule && d.New.Mode != git.Submodule && IsRepository(filepath.Join(m.Tree, d.Path)) {
			planted[d.Path] = git.Entry{}
		}
	}
	if err != nil || len(planted) == 0 {
		return tree, err
	}
	return m.git.TreeWith(ctx, tree, planted)
}

func (m *baseMerger) write(ctx context.Context, stage string) error {
	files := map[string]git.Entry{}
	for _, d := range m.BaseMerge.Files {
		files[d.Path] = d.New
	}
	if err := m.ParentRepo.FetchMissing(ctx, m.base); err != nil {
		return err
	}
	if err := m.ParentRepo.CheckOutEntries(ctx, m.base, files, stage); err != nil {
		return err
	}
	parent, err := m.parent(ctx)
	if err != nil {
		return err
	}
	return m.ParentRepo.KeepObjects(ctx, parent, m.To.Objects()...)
}
