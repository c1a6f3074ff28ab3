package privategit

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// unfinishedNames are where Git keeps a command that it has not finished.
const unfinishedNames = "rebase-merge rebase-apply sequencer CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD AUTO_MERGE SQUASH_MSG MERGE_HEAD MERGE_MSG MERGE_MODE"

// Follow takes a worktree's box to the position to which the host has just been moved, and
// ends whatever its Git was in the middle of. message is for a merge that is in progress.
func (p *Dir) Follow(ctx context.Context, s gitrepo.Store, to gitrepo.Position, message string) (notes place.Notes, err error) {
	err = filetree.Walk(p.boxGit(), func(box *filetree.Dir) error {
		for name := range strings.FieldsSeq(unfinishedNames) {
			if err := box.Remove(name); err != nil {
				return err
			}
		}
		if to.Merging != "" {
			if err := box.WriteFile("MERGE_MSG", []byte(message+"\n")); err != nil {
				return err
			}
			if err := setInBox(box, "MERGE_HEAD", "", to.Merging); err != nil {
				return err
			}
		}
		return p.switchBox(box, to.Commits)
	})
	if err != nil {
		return nil, fmt.Errorf("change the box's Git directory, %s: %w", p.boxGit(), err)
	}
	// The box's own Git may hold a lock for a moment.
	for _, pause := range []time.Duration{0, 50 * time.Millisecond, 250 * time.Millisecond, time.Second} {
		time.Sleep(pause)
		told, err := p.syncAndTell(ctx, s)
		notes = append(notes, told...)
		if err != nil || p.HostIndex == gitrepo.IndexStamp(filepath.Join(p.GitDir, "index")) {
			return notes, err
		}
	}
	notes.Add("the box's Git is busy, so its index follows later; if no Git runs there, delete %s", filepath.Join(p.boxGit(), "index.lock"))
	return notes, nil
}

// switchBox sets the box's HEAD. It detaches that rather than move a branch that the
// box is not on, whose commits nothing has saved.
func (p *Dir) switchBox(box *filetree.Dir, to gitrepo.Commits) error {
	refs, err := gitrepo.ReadRefs(box)
	if err != nil {
		return err
	}
	current, _ := gitrepo.ReadValue(box, "HEAD")
	head, branch := to.BoxCommit, git.Heads+to.BoxBranch
	switch {
	case to.BoxCommit == "":
		head = git.Symbolic + p.Branch
	case to.BoxBranch == "" || !gitrepo.IsRefName(branch):
	case current == git.Symbolic+branch || refs[branch] == "" || refs[branch] == to.BoxCommit:
		head = git.Symbolic + branch
		if err := setInBox(box, branch, refs[branch], to.BoxCommit); err != nil {
			return err
		}
	}
	if head == current {
		return nil
	}
	return setInBox(box, "HEAD", current, head)
}
