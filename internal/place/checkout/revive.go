package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// Revive puts a retired place back. Its folder must then return to where it was.
// After an error, Retire takes back whatever has left the folder.
func (s *Sweep) Revive(ctx context.Context, dir string) (Notes, error) {
	ctx = context.WithoutCancel(ctx)
	if c, err := s.store.OpenCopy(dir); err == nil {
		s.changed = append(s.changed, filepath.Dir(c.Path))
		return nil, c.revive(ctx)
	}
	if w, err := s.store.loadWorktree(dir); err == nil {
		s.changed = append(s.changed, filepath.Dir(w.Tree), w.Common)
		return w.revive(ctx)
	}
	return nil, nil
}

// revive brings the files back in any case, and the branch and index if the
// repository can still take them.
func (w *Worktree) revive(ctx context.Context) (notes Notes, err error) {
	// Until reattach, nothing in the repository is this worktree's to take away.
	w.Retired = true
	if err := w.saveDurably(); err != nil {
		return nil, err
	}
	tree := w.path(treeName)
	if w.hasRetiredFiles() {
		if _, err := vacant(w.Tree); err != nil {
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
		if err := unpack(ctx, parent.bare(), w.path(packName)); err != nil {
			return nil, err
		}
		if err := importLargeFiles(w.dir, parent.Common); err != nil {
			return nil, err
		}
	}
	notes, err = w.convertOldEntry(ctx)
	if err != nil {
		return nil, err
	}
	// The files go first, since Git prunes a registration that has none.
	if exists(tree) {
		relabelPointers(tree, retiredPointer, livePointer)
		if err := filetree.Move(ctx, tree, w.Tree); err != nil {
			return notes, err
		}
	}
	if obstacle != "" {
		notes.add("only the files of %s are back, as %s; %s", w.Node, obstacle, w.reattachAdvice())
		return notes, nil
	}
	if err := w.reattach(ctx, parent, &notes); err != nil {
		return notes, err
	}
	if w.isRegistered() && isRealDir(w.Tree) {
		err = connect(w.location)
	}
	return notes, err
}

func (w *Worktree) reattachAdvice() string {
	return fmt.Sprintf("once the repository is back with its history, get the commits too with: dabs rm %s --force -y && dabs restore %[1]s", w.Node)
}

func (w *Worktree) checkNamesFree(ctx context.Context, parent repo) error {
	if exists(w.path(adminName)) && exists(w.GitDir) && !w.isRegistered() {
		return fmt.Errorf("%s has another worktree called %s: remove that one first", w.Origin, filepath.Base(w.GitDir))
	}
	// A branch that the user has named stayed theirs, to move as they like.
	if w.Tip == "" || w.Renamed {
		return nil
	}
	if now := parent.ref(ctx, w.ref()); now != "" && now != w.Tip {
		return fmt.Errorf("%s has another branch called %s: rename that one first", w.Origin, w.Branch)
	}
	return nil
}

// findObstacle says why the repository cannot take the worktree's commits, if it
// cannot. It must get nothing of another repository's, and no commit whose parents
// are missing.
func (w *Worktree) findObstacle(ctx context.Context) (parent repo, obstacle string, err error) {
	if w.Common == "" || !exists(filepath.Join(w.Common, "objects")) {
		return parent, fmt.Sprintf("its repository, %s, is gone", w.Origin), nil
	}
	parent, err = w.parent(ctx)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return parent, "", err
	}
	if err != nil {
		return parent, fmt.Sprintf("its repository cannot be used (%v)", err), nil
	}
	admin := w.path(adminName)
	tips := objectIDsIn(w.Tip + " " + w.Head + " " + readLine(filepath.Join(admin, "HEAD")))
	if len(tips) == 0 && !exists(admin) {
		return parent, "", nil // nothing was taken out of the repository
	}
	trial := w.path("trial")
	defer filetree.Remove(trial) //nolint:errcheck // the next trial removes what is left
	g, err := parent.withTrialObjects(trial)
	if err != nil {
		return parent, "", err
	}
	if err := unpack(ctx, g, w.path(packName)); err != nil {
		if fitsItsChecksum(w.path(packName), parent.settings.hashSize()) {
			return parent, "", err // a full disk, say, and another try will bring everything
		}
		return parent, fmt.Sprintf("%s cannot read its commits (%v)", w.Origin, err), nil
	}
	earlier, err := presentIn(ctx, g, append(namedIn(admin), w.Start))
	if err != nil {
		return parent, "", err
	}
	if !isWhole(ctx, g, tips) || !parent.isRelated(ctx, g, slices.Concat(tips, earlier)) {
		return parent, fmt.Sprintf("%s no longer has the history that it was cut from", w.Origin), nil
	}
	if !isWhole(ctx, g, earlier) {
		// A reflog that leads to missing objects would break the user's git gc.
		err = filetree.Remove(filepath.Join(admin, "logs"))
	}
	return parent, "", err
}

// withTrialObjects returns a Git that reads the repository's objects, and writes
// new ones to a folder of ours.
func (r repo) withTrialObjects(folder string) (git.Repo, error) {
	g := r.bare().WithEnv("GIT_OBJECT_DIRECTORY="+folder, "GIT_NO_LAZY_FETCH=1")
	if err := filetree.Remove(folder); err != nil {
		return g, err
	}
	alternates := filepath.Join(folder, "info", "alternates")
	if err := os.MkdirAll(filepath.Dir(alternates), state.DirMode); err != nil {
		return g, err
	}
	return g, os.WriteFile(alternates, []byte(filepath.Join(r.Common, "objects")+"\n"), state.FileMode)
}

// isWhole reports whether Git has all that the given objects lead to.
func isWhole(ctx context.Context, g git.Repo, ids []string) bool {
	// With --missing, newer versions of Git pass over an object that they are given and lack.
	present, err := g.Sizes(ctx, ids)
	for _, id := range ids {
		if _, found := present[id]; !found || err != nil {
			return false
		}
	}
	request := strings.NewReader(lines(ids, ""))
	_, err = g.Output(ctx, request, "rev-list", "--quiet", "--objects", "--missing=allow-promisor", "--stdin", "--not", "--all")
	return err == nil
}

// isRelated reports whether the repository has one of a trial's commits, or an
// ancestor of theirs. A pack with all of its history would be whole in any repository.
func (r repo) isRelated(ctx context.Context, trial git.Repo, commits []string) bool {
	if common, _ := presentIn(ctx, r.bare(), commits); len(common) > 0 {
		return true
	}
	listing, err := trial.Output(ctx, strings.NewReader(lines(commits, "")), "rev-list", "--boundary", "--stdin", "--not", "--all")
	// A commit of the repository's is listed with a "-" before it.
	return err == nil && strings.Contains(string(listing), "-")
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
	sum := newHash(hashSize)
	if _, err := io.CopyN(sum, pack, info.Size()-int64(hashSize)); err != nil {
		return false
	}
	checksum, err := io.ReadAll(pack)
	return err == nil && bytes.Equal(checksum, sum.Sum(nil))
}

// reattach gives the repository the worktree's branch and Git directory again.
func (w *Worktree) reattach(ctx context.Context, parent repo, notes *Notes) error {
	w.Retired = false
	if err := w.saveDurably(); err != nil {
		return err
	}
	if w.Tip != "" && parent.ref(ctx, w.ref()) == "" {
		if err := parent.moveRef(ctx, w.ref(), "", w.Tip, "dabs: restored "+w.Node); err != nil {
			return err
		}
	}
	if admin := w.path(adminName); exists(admin) {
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
	if err := w.saveDurably(); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(w.path("lfs")), os.RemoveAll(w.path(packName)))
}

// returnToHead sees to a worktree that was on a branch of the user's own, which
// stayed in the repository and may have been deleted or moved since.
func (w *Worktree) returnToHead(ctx context.Context, parent repo, notes *Notes) error {
	if w.Head == "" || !w.isRegistered() {
		return nil
	}
	own := repo{w.location, parent.settings}
	now, ref := own.tip(ctx)
	switch now {
	case w.Head:
		return nil
	case "":
		return parent.moveRef(ctx, ref, "", w.Head, "dabs: restored "+w.Node)
	}
	// On the moved branch, the old files would look like a change that undoes the new commits.
	notes.add("the branch %s has moved since the removal, so %s is on its old commit, with a detached HEAD", short(ref), w.Node)
	_, err := own.bare().Run(ctx, "update-ref", "--no-deref", "-m", "dabs: restored "+w.Node, "HEAD", w.Head)
	return err
}
