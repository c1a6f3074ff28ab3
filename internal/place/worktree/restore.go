package worktree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// Restore brings the files back in any case, and the branch and index if the
// repository can still take them.
func (w *Worktree) Restore(ctx context.Context) (notes place.Notes, err error) {
	// Until reattach, nothing in the repository is this worktree's to take away.
	w.Retired = true
	if err := w.SaveDurably(); err != nil {
		return nil, err
	}
	tree := w.Path(place.TreeName)
	if w.hasRetiredFiles() {
		if _, err := place.CheckVacant(w.Tree); err != nil {
			return nil, err
		}
	}
	parent, obstacle, err := w.findObstacle(ctx)
	if err != nil {
		return nil, err
	}
	if obstacle == "" {
		if err := w.checkNamesFree(ctx, parent); err != nil {
			return nil, err
		}
		if err := unpack(ctx, parent.Bare(), w.Path(packName)); err != nil {
			return nil, err
		}
		if err := gitrepo.ImportLargeFiles(w.Dir, parent.Common); err != nil {
			return nil, err
		}
	}
	notes, err = w.convertOldEntry(ctx)
	if err != nil {
		return nil, err
	}
	// The files go first, since Git prunes a registration that has none.
	if filetree.Exists(tree) {
		relabelPointers(tree, retiredPointer, livePointer)
		if err := filetree.Move(ctx, tree, w.Tree); err != nil {
			return notes, err
		}
	}
	if obstacle != "" {
		notes.Add("only the files of %s are back, as %s; %s", w.Node, obstacle, w.reattachAdvice())
		return notes, nil
	}
	if err := w.reattach(ctx, parent, &notes); err != nil {
		return notes, err
	}
	if w.isRegistered() && filetree.IsRealDir(w.Tree) {
		err = gitrepo.Connect(w.Location)
	}
	return notes, err
}

func (w *Worktree) reattachAdvice() string {
	return fmt.Sprintf("once the repository is back with its history, get the commits too with: dabs rm %s --force -y && dabs restore %[1]s", w.Node)
}

func (w *Worktree) checkNamesFree(ctx context.Context, parent gitrepo.Repo) error {
	if filetree.Exists(w.Path(adminName)) && filetree.Exists(w.GitDir) && !w.isRegistered() {
		return fmt.Errorf("%s has another worktree called %s: remove that one first", w.Origin, filepath.Base(w.GitDir))
	}
	// A branch that the user has named stayed theirs, to move as they like.
	if w.Tip == "" || w.Renamed || w.Named {
		return nil
	}
	if now := parent.Ref(ctx, w.Ref()); now != "" && now != w.Tip {
		return fmt.Errorf("%s has another branch called %s: rename that one first", w.Origin, w.Branch)
	}
	return nil
}

// findObstacle says why the repository cannot take the worktree's commits, if it
// cannot. It must get nothing of another repository's, and no commit whose parents
// are missing.
func (w *Worktree) findObstacle(ctx context.Context) (parent gitrepo.Repo, obstacle string, err error) {
	if w.Common == "" || !filetree.Exists(filepath.Join(w.Common, "objects")) {
		return parent, fmt.Sprintf("its repository, %s, is gone", w.Origin), nil
	}
	parent, err = w.parent(ctx)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || errors.Is(err, git.ErrKilled) || ctx.Err() != nil {
		return parent, "", cmp.Or(err, ctx.Err())
	}
	if err != nil {
		return parent, fmt.Sprintf("its repository cannot be used (%v)", err), nil
	}
	admin := w.Path(adminName)
	tips := git.ObjectIDsIn(w.Tip + " " + w.Head + " " + filetree.ReadText(filepath.Join(admin, "HEAD")))
	if len(tips) == 0 && !filetree.Exists(admin) {
		return parent, "", nil // nothing was taken out of the repository
	}
	trial := w.Path("trial")
	defer filetree.Remove(trial) //nolint:errcheck // the next trial removes what is left
	g, err := parent.WithObjectsIn(trial)
	if err != nil {
		return parent, "", err
	}
	if err := unpack(ctx, g, w.Path(packName)); err != nil {
		if fitsItsChecksum(w.Path(packName), parent.Settings.HashSize()) {
			return parent, "", err // a full disk, say, and another try will bring everything
		}
		return parent, fmt.Sprintf("%s cannot read its commits (%v)", w.Origin, err), nil
	}
	earlier, err := g.Present(ctx, append(namedIn(admin), w.Start))
	if err != nil {
		return parent, "", err
	}
	fits, err := isWhole(ctx, g, tips)
	if fits {
		fits, err = isRelated(ctx, parent, g, slices.Concat(tips, earlier))
	}
	if err != nil {
		return parent, "", err
	} else if !fits {
		return parent, fmt.Sprintf("%s no longer has the history that it was cut from", w.Origin), nil
	}
	if whole, err := isWhole(ctx, g, earlier); whole || err != nil {
		return parent, "", err
	}
	// A reflog that leads to missing objects would break the user's git gc.
	return parent, "", filetree.Remove(filepath.Join(admin, "logs"))
}

// isWhole reports whether Git has all that the given objects lead to.
func isWhole(ctx context.Context, g git.Repo, ids []string) (bool, error) {
	// With --missing, newer versions of Git pass over an object that they are given and lack.
	if present, err := g.Present(ctx, ids); err != nil || len(present) < len(ids) {
		return false, unlessAnswer(err)
	}
	_, err := g.RevList(ctx, git.Revisions{Wanted: ids}, "--quiet", "--objects", "--missing=allow-promisor", "--not", "--all")
	return err == nil, unlessAnswer(err)
}

// isRelated reports whether the repository has one of a trial's commits, or an
// ancestor of theirs. A pack with all of its history would be whole in any repository.
func isRelated(ctx context.Context, r gitrepo.Repo, trial git.Repo, commits []string) (bool, error) {
	if common, err := r.Bare().Present(ctx, commits); len(common) > 0 || unlessAnswer(err) != nil {
		return len(common) > 0, unlessAnswer(err)
	}
	listing, err := trial.RevList(ctx, git.Revisions{Wanted: commits}, "--boundary", "--not", "--all")
	// A commit of the repository's is listed with a "-" before it.
	return err == nil && slices.ContainsFunc(listing, func(line string) bool { return line[0] == '-' }), unlessAnswer(err)
}

// unlessAnswer drops a failure that is Git's way to say no, and keeps one that kept it from answering.
func unlessAnswer(err error) error {
	if errors.As(err, new(*git.Error)) {
		return nil
	}
	return err
}

// unpack gives Git the objects of a pack, if there is one. They came from the
// user's repository, so they are not judged again.
func unpack(ctx context.Context, g git.Repo, path string) error {
	pack, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer pack.Close()
	_, err = g.Output(ctx, pack, "index-pack", "--stdin")
	return err
}

// fitsItsChecksum reports whether a pack is undamaged, and for a repository with
// object IDs of that size. It ends in the hash of all that comes before.
func fitsItsChecksum(path string, hashSize int) bool {
	pack, err := os.Open(path)
	if err != nil {
		return false
	}
	defer pack.Close()
	info, err := pack.Stat()
	if err != nil {
		return false
	}
	sum := gitindex.NewHash(hashSize)
	if _, err := io.CopyN(sum, pack, info.Size()-int64(hashSize)); err != nil {
		return false
	}
	checksum, err := io.ReadAll(pack)
	return err == nil && bytes.Equal(checksum, sum.Sum(nil))
}

// reattach gives the repository the worktree's branch and Git directory again.
func (w *Worktree) reattach(ctx context.Context, parent gitrepo.Repo, notes *place.Notes) error {
	w.Retired = false
	if err := w.SaveDurably(); err != nil {
		return err
	}
	if w.Tip != "" && parent.Ref(ctx, w.Ref()) == "" {
		if err := parent.MoveRef(ctx, w.Ref(), "", w.Tip, "dabs: restored "+w.Node); err != nil {
			return err
		}
	}
	if admin := w.Path(adminName); filetree.Exists(admin) {
		// A power cut can bring back a registration on another filesystem.
		if err := filetree.Remove(w.GitDir); err != nil {
			return err
		}
		if err := filetree.Move(ctx, admin, w.GitDir); err != nil {
			return err
		}
	}
	if err := w.returnToHead(ctx, parent, notes); err != nil {
		return err
	}
	// The next removal saves what there is then.
	w.Tip, w.Head = "", ""
	if err := w.SaveDurably(); err != nil {
		return err
	}
	if err := os.RemoveAll(w.Path("lfs")); err != nil {
		return err
	}
	return os.RemoveAll(w.Path(packName))
}

// returnToHead puts the worktree back on the commit that it was on. If that was on
// a branch of the user's own, the branch may have been deleted or moved since.
func (w *Worktree) returnToHead(ctx context.Context, parent gitrepo.Repo, notes *place.Notes) error {
	if w.Head == "" || !w.isRegistered() {
		return nil
	}
	own := parent.At(w.Location)
	now, ref := own.Tip(ctx)
	switch now {
	case w.Head:
		return nil
	case "":
		return parent.MoveRef(ctx, ref, "", w.Head, "dabs: restored "+w.Node)
	}
	// On the moved branch, the old files would look like a change that undoes the new commits.
	notes.Add("the branch %s has moved since the removal, so %s is on its old commit, with a detached HEAD", git.ShortName(ref), w.Node)
	_, err := own.Bare().Run(ctx, "update-ref", "--no-deref", "-m", "dabs: restored "+w.Node, "HEAD", w.Head)
	return err
}
