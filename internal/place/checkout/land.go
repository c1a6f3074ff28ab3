package checkout

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"paddock/internal/change"
	"paddock/internal/git"
	"paddock/internal/sys/filetree"
)

// A branchMove takes the branch that a worktree lands on from base to result.
type branchMove struct {
	Ref, Base, Result string
	// work is the worktree's last commit, with what was uncommitted.
	work string
}

// prepare builds the commits in the review's scratch folder.
func (p *proposal) prepare(ctx context.Context, turn *Turn, squash Squash) (Landing, error) {
	if err := p.checkLandable(ctx); err != nil {
		return nil, err
	}
	move, err := p.commit(ctx, squash)
	if err != nil {
		return nil, err
	}
	if _, err := p.parent.planUpdate(ctx, move); err != nil {
		return nil, err
	}
	return func(ctx context.Context) (Notes, error) { return p.land(context.WithoutCancel(ctx), turn, move) }, nil
}

func (p *proposal) checkLandable(ctx context.Context) error {
	set, onto := p.review.Set, short(p.onto)
	switch {
	case p.onto == "":
		return fmt.Errorf("%s has no branch to land on: check one out in %s", p.Node, p.Origin)
	case len(p.files.conflicted) > 0:
		return fmt.Errorf("%s is in the middle of a conflict, so nothing was landed: resolve and add %s", p.Node, Some(p.files.conflicted))
	case p.astray != nil:
		return fmt.Errorf("nothing was landed, as %w", p.astray)
	case set.Kind == change.Unrelated:
		return fmt.Errorf("%s shares no history with %s, so nothing was landed: rebase it onto that", p.Node, onto)
	case len(set.Conflicts) > 0:
		return fmt.Errorf("%s conflicts with %s, so nothing was landed: merge %[2]s into it and resolve %s", p.Node, onto, Some(set.Conflicts))
	case len(set.Files) == 0:
		return ErrNothingToLand
	}
	return p.checkFiltered(ctx)
}

// commit makes the commits that land. Their tree is the one that was shown.
func (p *proposal) commit(ctx context.Context, squash Squash) (move branchMove, err error) {
	set := p.review.Set
	write := func(tree, message string, parents ...string) (string, error) {
		sign := p.parent.settings.isOn("commit.gpgsign")
		return p.parent.bare().WriteCommit(ctx, git.Commit{Tree: tree, Parents: parents, Message: message, Sign: sign})
	}
	move = branchMove{Ref: p.onto, Base: set.Base, work: p.tip}
	if set.Uncommitted != "" {
		if move.work, err = write(set.Uncommitted, "Add the uncommitted work of "+p.Node, p.tip); err != nil {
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
		move.Result, err = write(set.Tree, fmt.Sprintf("Merge branch '%s' into %s", p.Branch, short(p.onto)), set.Base, move.work)
	}
	return move, err
}

func (p *proposal) squashMessage(ctx context.Context) string {
	args := []string{"log", "-z", "--reverse", "--no-merges", "--format=%B", p.tip, "^" + p.review.Base}
	if p.review.Squashed != "" {
		args = append(args, "^"+p.review.Squashed)
	}
	messages, _ := p.parent.bare().Fields(ctx, nil, append(args, "--")...)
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

func (p *proposal) land(ctx context.Context, turn *Turn, move branchMove) (Notes, error) {
	own, parent, err := p.open(ctx)
	if err != nil {
		return nil, err
	}
	notes, err := p.moveBranch(ctx, turn, parent, move)
	if err != nil {
		return nil, err
	}
	p.Landed, p.LandedAs = move.work, move.Result
	if err := p.save(); err != nil {
		return notes, err
	}
	more, err := p.catchUpWith(ctx, own, move.work)
	if err != nil {
		more.add("%v", err)
	}
	return append(notes, more...), filetree.SyncFilesystems(parent.Common, p.dir)
}

// moveBranch does first all that can fail for lack of space, and puts it on
// disk. Then, with the branch locked, it only renames files and moves the branch.
func (p *proposal) moveBranch(ctx context.Context, turn *Turn, parent repo, move branchMove) (notes Notes, err error) {
	// The user may have changed something while the question was open.
	update, err := p.parent.planUpdate(ctx, move)
	if err != nil {
		return nil, err
	}
	if err := parent.checkMovable(ctx, move); err != nil {
		return nil, err
	}
	if err := update.stage(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("nothing was landed: %w", err), update.discard())
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("nothing was landed: %w", err), update.undo(ctx, turn))
		}
	}()
	if err := p.parent.keepObjects(ctx, parent, move.work, move.Result); err != nil {
		return nil, err
	}
	if err := filetree.SyncFilesystems(parent.Common, update.Stage); err != nil {
		return nil, err
	}
	// Through the checkout that has the branch, so that its HEAD's reflog has the move too.
	mover := parent
	if update.held {
		mover.location = update.holder.location
	}
	err = mover.bare().MoveRefAfter(ctx, move.Ref, move.Base, move.Result, "dabs land "+p.Node, func() error {
		if err := update.apply(ctx, turn); err != nil {
			return err
		}
		notes, err = p.landSubmodules(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := update.finish(ctx, turn); err != nil {
		notes.add("%v", err)
	}
	return notes, nil
}

// checkMovable finds a lock on the branch before anything is written.
func (r repo) checkMovable(ctx context.Context, move branchMove) error {
	if r.ref(ctx, move.Ref) != move.Base {
		return fmt.Errorf("%s moved in the meantime, so nothing was landed: try again", short(move.Ref))
	}
	request := strings.NewReader(fmt.Sprintf("verify %s %s\n", move.Ref, move.Base))
	if _, err := r.bare().Output(ctx, request, "update-ref", "--stdin"); err != nil {
		return fmt.Errorf("nothing was landed: %w", err)
	}
	return nil
}

// keepObjects copies what the commits need from r's scratch folder into the repository.
func (r repo) keepObjects(ctx context.Context, repository repo, commits ...string) error {
	scratch := r.settings.scratch
	known, err := repository.refs(ctx)
	if err != nil {
		return err
	}
	request := lines(commits, "") + lines(known.objects(), "^")
	if err := repository.takeObjects(ctx, r.bare(), filepath.Join(scratch, "outgoing"), request, "--local"); err != nil {
		return err
	}
	return importLargeFiles(scratch, repository.Common)
}

// catchUpWith makes what was uncommitted a commit in the worktree too, unless
// its box has moved on.
func (p *proposal) catchUpWith(ctx context.Context, own repo, work string) (Notes, error) {
	notes, err := p.Sync(ctx)
	if err != nil || work == p.branchTip || own.head(ctx) != symbolic+p.ref() {
		return notes, err
	}
	if own.moveRef(ctx, p.ref(), p.branchTip, work, "dabs land") != nil {
		return notes, nil //nolint:nilerr // the box has committed since
	}
	// With a new submodule, the tree for the index is not the commit's.
	if err := p.parent.keepObjects(ctx, own, p.files.staged); err != nil {
		return notes, err
	}
	// Without -i, Git refuses to replace the entry of an edited skip-worktree file.
	if _, err := own.git().Run(ctx, "read-tree", "--reset", "-i", p.files.staged); err != nil {
		return notes, err
	}
	more, err := p.Sync(ctx)
	return append(notes, more...), err
}
