package land

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"paddock/internal/change"
	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
	"paddock/internal/sys/filetree"
)

// A branchMove takes the branch that a worktree lands on from base to result.
type branchMove struct {
	Ref, Base, Result string
	// work is the worktree's last commit, with what was uncommitted.
	work string
}

// A branchLanding brings a worktree's work onto its base branch.
type branchLanding struct {
	*worktree.Snapshot
	set *change.Set
}

// prepare checks that the work can land, and builds its commits in the review's scratch folder.
func (p *branchLanding) prepare(ctx context.Context, l *lock, squash Squash) (Landing, error) {
	if err := p.checkFiltered(ctx); err != nil {
		return nil, err
	}
	move, err := p.commit(ctx, squash)
	if err != nil {
		return nil, err
	}
	if _, err := planUpdate(ctx, p.ParentRepo, move); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (place.Notes, error) { return p.land(context.WithoutCancel(ctx), l, move) }, nil
}

func (p *branchLanding) checkMerges() error {
	set, onto := p.set, git.ShortName(p.OntoRef)
	switch {
	case p.OntoRef == "":
		return fmt.Errorf("%s has no branch to land on: check one out in %s", p.Node, p.Origin)
	case len(p.Files.Conflicted) > 0:
		return fmt.Errorf("%s is in the middle of a conflict, so nothing was landed: resolve and add %s", p.Node, place.FirstFew(p.Files.Conflicted))
	case p.OffBranch != nil:
		return fmt.Errorf("nothing was landed, as %w", p.OffBranch)
	case set.Kind == change.Unrelated:
		return fmt.Errorf("%s shares no history with %s, so nothing was landed: rebase it onto that", p.Node, onto)
	case len(set.Conflicts) > 0:
		return fmt.Errorf("%s conflicts with %s, so nothing was landed: run dabs sync %[1]s and resolve %[3]s", p.Node, onto, place.FirstFew(set.Conflicts))
	case len(set.Files) == 0:
		return ErrNothingToLand
	}
	return nil
}

// commit makes the commits that land. Their tree is the one that was shown.
func (p *branchLanding) commit(ctx context.Context, squash Squash) (move branchMove, err error) {
	set := p.set
	write := func(tree, message string, parents ...string) (string, error) {
		sign := p.ParentRepo.Settings.IsOn("commit.gpgsign")
		return p.ParentRepo.Bare().WriteCommit(ctx, git.Commit{Tree: tree, Parents: parents, Message: message, Sign: sign})
	}
	move = branchMove{Ref: p.OntoRef, Base: set.Base, work: p.Commit}
	if set.Uncommitted != "" {
		if move.work, err = write(set.Uncommitted, "Add the uncommitted work of "+p.Node, p.Commit); err != nil {
			return move, err
		}
	}
	switch {
	case squash.Message != "":
		move.Result, err = write(set.Tree, squash.Message, set.Base)
	case squash.Wanted:
		move.Result, err = write(set.Tree, p.squashMessage(ctx), set.Base)
	case set.Kind == change.Forward:
		move.Result = move.work
	default:
		move.Result, err = write(set.Tree, fmt.Sprintf("Merge branch '%s' into %s", p.Branch, git.ShortName(p.OntoRef)), set.Base, move.work)
	}
	return move, err
}

func (p *branchLanding) squashMessage(ctx context.Context) string {
	own := git.Revisions{Wanted: []string{p.Commit}, Except: strings.Fields(p.set.Base + " " + p.set.Squashed)}
	messages, _ := p.ParentRepo.Bare().Fields(ctx, strings.NewReader(own.String()), "log", "--stdin", "-z", "--reverse", "--no-merges", "--format=%B")
	if len(messages) == 1 {
		return strings.TrimSpace(messages[0])
	}
	text := "Land " + p.Branch + "\n"
	for _, message := range messages {
		subject, _, _ := strings.Cut(message, "\n")
		text += "\n* " + subject
	}
	return text
}

func (p *branchLanding) land(ctx context.Context, l *lock, move branchMove) (place.Notes, error) {
	own, parent, err := p.OpenRepos(ctx)
	if err != nil {
		return nil, err
	}
	notes, err := p.moveBranch(ctx, l, parent, move)
	if err != nil {
		return nil, err
	}
	more, err := p.NoteLanded(ctx, own, move.work, move.Result)
	return append(notes, more...), err
}

// moveBranch does first all that can fail for lack of space, and puts it on
// disk. Then, with the branch locked, it only renames files and moves the branch.
func (p *branchLanding) moveBranch(ctx context.Context, l *lock, parent gitrepo.Repo, move branchMove) (notes place.Notes, err error) {
	// The user may have changed something while the question was open.
	update, err := planUpdate(ctx, p.ParentRepo, move)
	if err != nil {
		return nil, err
	}
	if err := checkMovable(ctx, parent, move); err != nil {
		return nil, err
	}
	if err := update.stage(ctx); err != nil {
		return nil, errors.Join(notLanded(err), update.discard())
	}
	defer func() {
		if err != nil {
			err = errors.Join(notLanded(err), update.undo(ctx, l))
		}
	}()
	if err := p.ParentRepo.KeepObjects(ctx, parent, move.work, move.Result); err != nil {
		return nil, err
	}
	if err := filetree.SyncFilesystems(parent.Common, update.Stage); err != nil {
		return nil, err
	}
	// Through the checkout that has the branch, so that its HEAD's reflog has the move too.
	mover := parent
	if update.isCheckedOut {
		mover.Location = update.checkout.Location
	}
	err = mover.Bare().MoveRefAfter(ctx, move.Ref, move.Base, move.Result, "dabs land "+p.Node, func() error {
		if err := update.apply(ctx, l); err != nil {
			return err
		}
		notes, err = p.LandSubmodules(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := update.finish(ctx, l); err != nil {
		notes.Add("%v", err)
	}
	return notes, nil
}

// checkMovable fails if the branch has moved or is locked, before anything is written.
func checkMovable(ctx context.Context, r gitrepo.Repo, move branchMove) error {
	if r.Ref(ctx, move.Ref) != move.Base {
		return fmt.Errorf("%s moved in the meantime, so nothing was landed: try again", git.ShortName(move.Ref))
	}
	request := fmt.Sprintf("verify %s %s\n", move.Ref, move.Base)
	if _, err := r.Bare().Feed(ctx, request, "update-ref", "--stdin"); err != nil {
		return notLanded(err)
	}
	return nil
}
