package worktree

import (
	"context"
	"maps"
	"slices"
	"strings"

	"paddock/internal/git"
)

// A squash, a rebase or a cherry-pick gives the base a branch's changes without
// its commits. That a merge would change nothing does not prove it: after a
// squash, a commit that takes part of it back merges to nothing too. So the
// commits are proved one by one, oldest first, each against the last one proved.

// mostTrialMerges bounds one search. Past it, only files that are alike prove anything.
const mostTrialMerges = 64

// isLanded reports whether one of the bases has all the changes up to tip.
// formerTips lists where a branch has stood before, and is nil for any other tip.
func (w *Worktree) isLanded(ctx context.Context, g git.Repo, tip string, bases []string, formerTips func() []string) (bool, error) {
	for _, base := range bases {
		last, whole, err := w.lastLanded(ctx, g, base, tip)
		if err != nil {
			return false, err
		}
		if !whole {
			continue
		}
		if formerTips == nil || last == w.Landed {
			return true, nil
		}
		drops, err := dropsWhatLanded(ctx, g, base, tip, formerTips())
		return !drops, err
	}
	return false, nil
}

// lastLanded returns the newest commit up to tip, if any, whose changes base has although
// the commit is not in its history. whole says that nothing is left to land.
// It writes trial commits, so g must be a scratch repository. That also keeps a merge
// driver of the user's from making a merge look empty.
func (w *Worktree) lastLanded(ctx context.Context, g git.Repo, base, tip string) (commit string, whole bool, err error) {
	known := []string{base}
	var recorded string
	if w.Landed != "" && w.Landed != w.LandedAs {
		// The record counts while base has what the landing made, and Git the commit that was landed.
		onBase, _ := g.IsAncestor(ctx, w.LandedAs, base)
		if _, err := g.TreeOf(ctx, w.Landed); onBase && err == nil {
			recorded = w.Landed
			known = append(known, recorded)
		}
	}
	steps, err := stepsOf(ctx, g, tip, known, nil)
	if err != nil || len(steps) == 0 {
		return recorded, err == nil, err
	}
	if len(steps[0].parents) == 0 {
		return recorded, false, nil // an unrelated history has no changes to compare
	}
	search := landedSearch{git: g, base: base, steps: steps, onBase: map[string]git.Entry{}}
	if err := search.run(ctx); err != nil {
		return "", false, err
	}
	if search.proved == 0 || search.wasReverted() {
		return recorded, false, nil
	}
	return steps[search.proved-1].commit, search.proved == len(steps), nil
}

// A step is a commit with what it changes from its first parent.
type step struct {
	commit  string
	parents []string
	changes []git.Difference
}

// stepsOf follows first parents from tip down to the known commits, and lists the
// oldest first. Given a few paths, it leaves out what does not concern them.
func stepsOf(ctx context.Context, g git.Repo, tip string, known, paths []string) ([]step, error) {
	// Git compares each file with each path, so many paths cost more than they save.
	const mostPaths = 100
	args := []string{
		"log", "-z", "--reverse", "--first-parent", "--diff-merges=first-parent", "--root", "--raw", "--no-abbrev",
		"--no-renames", "--ignore-submodules=none", "--format=%H %P", tip, "--not",
	}
	args = append(append(args, known...), "--")
	if len(paths) <= mostPaths {
		args = append(args, paths...)
	}
	listed, err := g.WithEnv("GIT_LITERAL_PATHSPECS=1").Fields(ctx, nil, args...)
	if err != nil {
		return nil, err
	}
	var steps []step
	for i := 0; i < len(listed); i++ {
		line := strings.TrimSpace(listed[i])
		if !strings.HasPrefix(line, ":") {
			words := strings.Fields(line)
			steps = append(steps, step{commit: words[0], parents: words[1:]})
			continue
		}
		i++
		last := &steps[len(steps)-1]
		last.changes = append(last.changes, git.ParseDifference(line, listed[i]))
	}
	return steps, nil
}

// A span is what some steps in a row change, with the paths that they changed back.
type span map[string]git.Difference

// add extends the span by some steps, and returns it.
func (s span) add(steps ...step) span {
	for _, next := range steps {
		for _, change := range next.changes {
			if earlier, seen := s[change.Path]; seen {
				change.Old = earlier.Old
			}
			s[change.Path] = change
		}
	}
	return s
}

// A landedSearch walks along the base, and proves more and more of a branch.
type landedSearch struct {
	git   git.Repo
	base  string
	steps []step
	// proved counts the steps whose changes the base has had.
	proved int
	// onBase has the files that the base has changed so far, as they are at this point.
	onBase map[string]git.Entry
	// merges counts down the trial merges that may still be made.
	merges int
}

// run looks at each commit of the base that touches the branch's files, since
// later ones may have changed the squashed lines again.
func (s *landedSearch) run(ctx context.Context) error {
	touched := span{}.add(s.steps...)
	history, err := stepsOf(ctx, s.git, s.base, s.steps[0].parents[:1], slices.Collect(maps.Keys(touched)))
	if err != nil {
		return err
	}
	history = slices.DeleteFunc(history, func(at step) bool {
		return !slices.ContainsFunc(at.changes, func(change git.Difference) bool { return touched[change.Path].Path != "" })
	})
	s.merges = mostTrialMerges
	for i, at := range history {
		for _, change := range at.changes {
			s.onBase[change.Path] = change.New
		}
		if i == len(history)-1 {
			s.merges = mostTrialMerges // the base as it is now is always tried
		}
		s.advance(ctx, at.commit)
	}
	if len(history) == 0 {
		s.advance(ctx, s.base)
	}
	return ctx.Err()
}

// advance counts as proved the further steps whose changes the base has at the commit at.
func (s *landedSearch) advance(ctx context.Context, at string) {
	pending := span{}
	// unlike has the pending paths at which the base differs, and lacking those of them that it never changed.
	unlike, lacking, changed := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i := s.proved; i < len(s.steps); i++ {
		pending.add(s.steps[i])
		for _, change := range s.steps[i].changes {
			net := pending[change.Path]
			onBase, touched := s.onBase[net.Path]
			include(changed, net.Path, net.Old != net.New)
			include(lacking, net.Path, net.Old != net.New && !touched)
			include(unlike, net.Path, touched && onBase != net.New)
		}
		if len(lacking) > 0 {
			continue
		}
		// Commits that add up to nothing prove nothing: the base never got what they took back.
		if len(changed) == 0 && (i > s.proved || !s.mergesBase(ctx, s.steps[i])) {
			continue
		}
		if len(unlike) > 0 && !s.mergesToNothing(ctx, at, i, unlike) {
			continue
		}
		s.proved = i + 1
		clear(pending)
		clear(unlike)
		clear(changed)
	}
}

// mergesBase reports whether a step merges a commit of the base.
func (s *landedSearch) mergesBase(ctx context.Context, merge step) bool {
	if len(merge.parents) != 2 {
		return false
	}
	onBase, _ := s.git.IsAncestor(ctx, merge.parents[1], s.base)
	return onBase
}

func include(set map[string]bool, member string, wanted bool) {
	if wanted {
		set[member] = true
	} else {
		delete(set, member)
	}
}

// mergesToNothing reports whether the base has the steps up to last. It tries
// from each earlier state of the files in doubt, since the base may have got one
// of those, and then lacks what was taken back since.
func (s *landedSearch) mergesToNothing(ctx context.Context, at string, last int, inDoubt map[string]bool) bool {
	for i := s.proved; i <= last; i++ {
		concerned := slices.ContainsFunc(s.steps[i].changes, func(change git.Difference) bool { return inDoubt[change.Path] })
		if i > s.proved && !concerned {
			continue
		}
		if s.merges == 0 {
			return false
		}
		s.merges--
		if clean, changes, err := tryMerge(ctx, s.git, at, s.steps[last].commit, s.steps[i].parents[0]); err != nil || !clean || changes {
			return false
		}
	}
	return true
}

// wasReverted reports whether the base has since put back every file that was proved.
func (s *landedSearch) wasReverted() bool {
	reverted := false
	for path, net := range (span{}).add(s.steps[:s.proved]...) {
		if net.Old == net.New {
			continue
		}
		if s.onBase[path] != net.Old {
			return false
		}
		reverted = true
	}
	return reverted
}

// tryMerge merges theirs into ours, as if ours had the commit since. It reports
// whether that goes without a conflict, and if so whether it changes ours.
func tryMerge(ctx context.Context, g git.Repo, ours, theirs, since string) (clean, changes bool, err error) {
	before, err := g.TreeOf(ctx, ours)
	if err != nil {
		return false, false, err
	}
	joined, err := g.TrialCommit(ctx, before, ours, since)
	if err != nil {
		return false, false, err
	}
	after, _, err := g.MergeTree(ctx, joined, theirs)
	return after != "", after != "" && after != before, err
}

// dropsWhatLanded reports whether the branch was amended or rebased to take back
// something that base got from one of its former tips.
func dropsWhatLanded(ctx context.Context, g git.Repo, base, tip string, formerTips []string) (bool, error) {
	const mostTried = 8
	dropped, err := g.RevList(ctx, git.Revisions{Wanted: formerTips, Except: []string{tip, base}}, "--ignore-missing")
	if err != nil {
		return false, err
	}
	for _, former := range dropped[:min(len(dropped), mostTried)] {
		rewrite, err := g.TrialCommit(ctx, tip+"^{tree}", former)
		if err != nil {
			return false, err
		}
		_, changes, err := tryMerge(ctx, g, base, rewrite, former)
		if err != nil || changes {
			return true, err
		}
	}
	return false, nil
}
