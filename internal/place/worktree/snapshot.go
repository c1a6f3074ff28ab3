package worktree

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/finder"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/privategit"
	"paddock/internal/sys/filetree"
)

// followBox takes the commit that a box has switched to as the tip, since the
// files are that commit's. It returns the work on other refs that still stays behind.
func (p *Snapshot) followBox(ctx context.Context, otherRefs []string) ([]string, error) {
	var at finder.Tip
	err := privategit.WithWorktreeDir(p.PrivateDir(), func(box *privategit.Dir) (err error) {
		if at, err = box.CheckedOut(); err == nil && git.IsObjectID(at.Commit) && at.Commit != p.Commit {
			p.OffBranch = box.ImportObjects(ctx, p.OwnRepo, []string{at.Commit}, []string{p.Commit})
		}
		return err
	})
	switch {
	case err != nil, p.OffBranch != nil, !git.IsObjectID(at.Commit), at.Commit == p.Commit:
		return otherRefs, err
	case p.ParentRepo.IsAncestor(ctx, p.Commit, at.Commit):
		p.Commit = at.Commit
	default:
		where := "on " + at.Label
		if at.Label == finder.DetachedLabel {
			where = "on a detached HEAD"
		}
		p.OffBranch = fmt.Errorf("a box left %s %s, which lacks commits of %s: in a box on it, finish any rebase, "+
			"go back with git switch %[3]s, or make that the work with git switch -C %[3]s", p.Node, where, p.Branch)
	}
	return slices.DeleteFunc(otherRefs, func(work string) bool { return work == finder.Describe(at.Label) }), nil
}

// A Snapshot is a worktree's commits and uncommitted changes at one moment.
type Snapshot struct {
	*Worktree
	common place.Contents
	// OwnRepo and ParentRepo write their objects to the scratch folder.
	OwnRepo, ParentRepo gitrepo.Repo
	// Commit is the commit that the files stand on: branchTip, or a box's beyond it.
	Commit, branchTip string
	// OffBranch says why the files stand on no commit that could land.
	OffBranch error
	Files     stagedFiles
	// OntoRef is the ref of the branch that it lands on, if there is one.
	OntoRef string
	// part is set once the snapshot has only some paths.
	part *part
}

func (p *Snapshot) Contents() *place.Contents { return &p.common }

// Snapshot stores the worktree's files as a tree, and finds what they would land on.
func (w *Worktree) Snapshot(ctx context.Context, scratch string) (_ place.Snapshot, err error) {
	var work place.Work
	if !w.SkipsWork {
		if work, err = w.Work(ctx); err != nil {
			return nil, err
		}
	}
	p := &Snapshot{Worktree: w, common: place.Contents{Work: work, Notes: work.Notes}}
	if err := p.findTip(ctx, scratch); err != nil {
		return nil, err
	}
	if err := p.storeFiles(ctx); err != nil {
		return nil, err
	}
	return p, p.FindBase(ctx)
}

// FindBase fills in the contents, with what the commit and files would land on now.
func (p *Snapshot) FindBase(ctx context.Context) error {
	base, onto := p.target(ctx, p.ParentRepo)
	c := &p.common
	c.Git, c.Origin = p.ParentRepo.Bare(), &p.ParentRepo
	c.Onto, c.Base, c.Head, c.Squashed = git.ShortName(onto), cmp.Or(base, p.Start), p.Commit, ""
	c.Tree, c.Unreadable = p.Files.tree, p.Files.unreadable
	if base == "" {
		return nil
	}
	p.OntoRef = onto
	if p.ParentRepo.IsAncestor(ctx, base, p.Commit) {
		return nil
	}
	trials, err := p.ParentRepo.Scratch()
	if err != nil {
		return err
	}
	defer trials.Close()
	c.Squashed, _, err = p.lastLanded(ctx, trials.Repo, base, p.Commit)
	return err
}

// findTip finds the commit that the files stand on, and notes the work that it lacks.
func (p *Snapshot) findTip(ctx context.Context, scratch string) (err error) {
	if p.OwnRepo, p.ParentRepo, err = p.OpenRepos(ctx); err != nil {
		return err
	}
	if p.ParentRepo, err = p.ParentRepo.WritingTo(scratch); err != nil {
		return err
	}
	p.OwnRepo.Settings = p.ParentRepo.Settings
	if p.branchTip, _ = p.OwnRepo.Tip(ctx); p.branchTip == "" {
		return fmt.Errorf("%s is on no commit", p.Node)
	}
	p.Commit = p.branchTip
	work, notes := p.common.Work, &p.common.Notes
	otherRefs, err := p.followBox(ctx, work.OtherRefs)
	if err != nil {
		return err
	}
	if p.OffBranch != nil {
		notes.Add("the files are compared with the branch, though the box is not on it")
	}
	if len(otherRefs) > 0 {
		notes.Add("not on the branch, so neither shown nor landed: the box's %s; a box on this worktree can merge that", place.FirstFew(otherRefs))
	}
	if len(work.Nested) > 0 {
		notes.Add("not shown here: %s. The commit that a submodule is on lands with it, and the rest stays", place.FirstFew(work.Nested))
	}
	if len(work.Unreadable) > 0 {
		notes.Add("these cannot be read, and may hold work: %s", place.FirstFew(work.Unreadable))
	}
	return nil
}

func (p *Snapshot) storeFiles(ctx context.Context) error {
	if !filetree.IsRealDir(p.Tree) {
		return nil
	}
	s := &stager{repo: p.OwnRepo, tip: p.Commit, boxIndex: privategit.BoxIndex(p.PrivateDir(), p.OwnRepo.Settings.HashSize())}
	err := p.OwnRepo.WithExactIndex(ctx, func(g git.Repo) error {
		s.git = p.OwnRepo.InsistOnFilters(g)
		return s.run(ctx)
	})
	// Git's own message names only the first file.
	if unreadable := p.common.Work.Unreadable; err != nil && len(unreadable) > 0 {
		err = fmt.Errorf("cannot read %s: %w", place.FirstFew(unreadable), err)
	}
	p.Files = s.stagedFiles
	if len(p.Files.nested) > 0 {
		p.common.Notes.Add("the files of nested repositories are neither shown nor landed: %s", place.FirstFew(p.Files.nested))
	}
	return place.ExplainUnreadable(err)
}

// NoteLanded records that the commit work has landed as result. It then makes what
// was uncommitted a commit in the worktree too.
func (p *Snapshot) NoteLanded(ctx context.Context, own gitrepo.Repo, work, result string) (place.Notes, error) {
	p.Landed, p.LandedAs = work, result
	if err := p.Save(); err != nil {
		return nil, err
	}
	var notes place.Notes
	var err error
	if p.part != nil {
		notes, err = p.joinPart(ctx, own)
	} else {
		notes, err = p.catchUpWith(ctx, own, work)
	}
	if err != nil {
		notes.Add("%v", err)
	}
	return notes, filetree.SyncFilesystems(p.Common, p.Dir)
}

// catchUpWith makes what was uncommitted a commit in the worktree too, unless
// its box has moved on.
func (p *Snapshot) catchUpWith(ctx context.Context, own gitrepo.Repo, work string) (place.Notes, error) {
	notes, err := p.Sync(ctx)
	if err != nil || work == p.branchTip || own.Head(ctx) != git.Symbolic+p.Ref() {
		return notes, err
	}
	if own.MoveRef(ctx, p.Ref(), p.branchTip, work, "dabs land") != nil {
		return notes, nil //nolint:nilerr // the box has committed since
	}
	// With a new submodule, the tree for the index is not the commit's.
	if err := p.ParentRepo.KeepObjects(ctx, own, p.Files.staged); err != nil {
		return notes, err
	}
	// Without -i, Git refuses to replace the entry of an edited skip-worktree file.
	if _, err := own.Git().Run(ctx, "read-tree", "--reset", "-i", p.Files.staged); err != nil {
		return notes, err
	}
	more, err := p.Sync(ctx)
	return append(notes, more...), err
}
