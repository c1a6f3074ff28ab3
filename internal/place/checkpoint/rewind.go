package checkpoint

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// A Rewind says what going back to a checkpoint changes.
type Rewind struct {
	To Checkpoint
	// Files are from what is there now to what the checkpoint has.
	Files []git.Difference
	// From is where the commits stand now.
	From gitrepo.Position
	// Staying are the files that the checkpoint has, and that stay since they cannot be saved as they are now.
	Staying []string
	// Undo is the checkpoint with what was there before, once the rewind is done.
	Undo  Checkpoint
	Notes place.Notes
}

// ChangesNothing reports whether the files and commits are those of the checkpoint already.
func (r *Rewind) ChangesNothing() bool { return len(r.Files) == 0 && r.From.Commits == r.To.Commits }

// PlanRewind changes nothing of the place. Without an ID, it picks the newest checkpoint that differs from now.
func (s *Store) PlanRewind(ctx context.Context, id string) (plan *Rewind, err error) {
	now, err := s.captureToCompare(ctx)
	if err != nil {
		return nil, err
	}
	candidates := s.log.Checkpoints
	if id != "" {
		wanted, err := s.Find(id)
		if err != nil {
			return nil, err
		}
		candidates = []Checkpoint{wanted}
	}
	err = s.withReader(func(r gitrepo.Scratch, _ string) error {
		for _, c := range slices.Backward(candidates) {
			if plan, err = planRewind(ctx, r, now, c); err != nil || id != "" || !plan.ChangesNothing() {
				return err
			}
		}
		return fmt.Errorf("no checkpoint of %s differs from what it has now", s.name)
	})
	return plan, err
}

func planRewind(ctx context.Context, r gitrepo.Scratch, now capture, to Checkpoint) (*Rewind, error) {
	plan := &Rewind{To: to, From: now.Position}
	if to.Head == "" {
		plan.From = to.Position // a repository that was made in a copy since then is left alone
	}
	if now.Tree == to.Tree {
		return plan, nil
	}
	unsaved, err := readUnsaved(ctx, r.Repo, to.State)
	if err != nil {
		return nil, err
	}
	differences, err := r.Differences(ctx, now.Tree, to.Tree)
	for _, d := range differences {
		switch {
		case d.New.Mode == git.Absent && unsaved.covers(d.Path):
			// It was there then too, for all that is known.
		case now.entries.cannotSave(d.Path):
			plan.Staying = append(plan.Staying, d.Path)
		default:
			plan.Files = append(plan.Files, d)
		}
	}
	return plan, err
}

// cannotSave reports whether a file is too large, or it or a folder above it cannot be read.
func (all entries) cannotSave(path string) bool {
	for folder := filepath.Dir(path); folder != "."; folder = filepath.Dir(folder) {
		if all[folder+"/"].kind == unreadable {
			return true
		}
	}
	return all[path].kind == tooLarge || all[path].kind == unreadable
}

// Rewind saves a checkpoint, and then gives the place the files and commits of the one with an ID.
func (s *Store) Rewind(ctx context.Context, id string) (done *Rewind, err error) {
	now, err := s.captureToCompare(ctx)
	if err != nil {
		return nil, err
	}
	to, err := s.Find(id)
	if err != nil {
		return nil, err
	}
	s.spared = to.ID
	err = s.withReader(func(r gitrepo.Scratch, scratch string) error {
		var u *update
		if done, u, err = s.prepareRewind(ctx, s, r, scratch, now, to); err != nil {
			return err
		}
		done.Undo, done.Notes, err = s.apply(ctx, u, "before a rewind to "+to.ID)
		return err
	})
	if err == nil {
		s.saveResult(ctx, "after a rewind to "+to.ID, &done.Notes)
	}
	return done, err
}

// saveResult makes the files as they are now what the next turn is taken back to.
func (s *Store) saveResult(ctx context.Context, reason string, notes *place.Notes) {
	if _, err := s.Save(ctx, reason); err != nil {
		notes.Add("no checkpoint was saved %s: %v", reason, err)
	}
}

// prepareRewind does all that can fail before a file changes. The checkpoint is one of the store from, and r reads both stores.
func (s *Store) prepareRewind(ctx context.Context, from *Store, r gitrepo.Scratch, scratch string, now capture, to Checkpoint) (*Rewind, *update, error) {
	plan, err := planRewind(ctx, r, now, to)
	if err != nil {
		return nil, nil, err
	}
	// A file that has come to be ignored is about to be replaced, so it is saved after all.
	if hidden := s.presentAmong(plan.Files); len(hidden) > 0 {
		if now, err = s.capture(ctx, hidden...); err != nil {
			return nil, nil, err
		}
		if plan, err = planRewind(ctx, r, now, to); err != nil {
			return nil, nil, err
		}
	}
	u := &update{from: now, files: plan.Files, stage: filepath.Join(scratch, "files"), to: to.Position, reason: "dabs rewind to " + to.ID}
	if to.Merging != "" {
		u.message = "Merge commit '" + to.Merging + "'"
	}
	if err := r.WithTree(r.Dir).WriteEntries(ctx, newEntries(u.files), u.stage); err != nil {
		return nil, nil, gitrepo.ExplainFullDisk(scratch, err)
	}
	if w, isWorktree := s.source.(*worktreeSource); isWorktree {
		err = from.giveCommits(ctx, w, now.Position, to.Position, scratch)
	}
	return plan, u, err
}

// presentAmong lists the files that would be added, and are there already.
func (s *Store) presentAmong(differences []git.Difference) (paths []string) {
	_ = filetree.Walk(s.place.Info().Path, func(root *filetree.Dir) error {
		for _, d := range differences {
			if d.Old.Mode == git.Absent && filetree.IsFileFingerprint(filetree.FingerprintAt(root, d.Path)) {
				paths = append(paths, d.Path)
			}
		}
		return nil
	})
	return paths
}

// giveCommits copies into a worktree's repository what that lacks of a position.
func (s *Store) giveCommits(ctx context.Context, w *worktreeSource, now, to gitrepo.Position, scratch string) error {
	if err := w.CheckOnBranch(ctx, w.own); err != nil {
		return err
	}
	// Commits that the box has and could not hand over would be in no checkpoint.
	if _, err := w.Sync(ctx); err != nil {
		return fmt.Errorf("nothing was changed, as the commits of %s cannot be saved: %w", w.Node, err)
	}
	source := w.own.Bare().WithEnv("GIT_OBJECT_DIRECTORY="+filepath.Join(s.gitDir(), "objects"),
		"GIT_ALTERNATE_OBJECT_DIRECTORIES="+strconv.Quote(filepath.Join(w.Common, "objects")))
	request := git.Revisions{Wanted: to.Objects(), Except: []string{now.Head, now.Head + "^{tree}"}}
	return w.own.TakeObjects(ctx, source, filepath.Join(scratch, "outgoing"), request, "--local", "--missing=allow-any")
}
