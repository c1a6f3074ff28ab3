package land

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// An update takes the checkout that has a branch along when the branch moves.
// git merge writes into the checkout as it goes, and leaves what it has written
// if it fails. So Git writes to a folder of ours, and a swap brings that in.
type update struct {
	swap
	move branchMove
	// isCheckedOut says that some working tree has the branch. Otherwise there is nothing to do.
	isCheckedOut bool
	checkout     gitrepo.Repo
	index        gitindex.File
	// todo are the paths whose files change, and seen their fingerprints before they were checked.
	todo []git.Difference
	seen map[string]string
	// leftOut are the new entries that the user's sparse checkout has no files for.
	leftOut []string
	// indexMoved says that the checkout's index has the result.
	indexMoved bool
}

// planUpdate checks that moving a branch would overwrite nothing of the user's.
func planUpdate(ctx context.Context, r gitrepo.Repo, move branchMove) (u *update, err error) {
	u = &update{move: move}
	if u.checkout, u.isCheckedOut = r.CheckoutOf(ctx, move.Ref); !u.isCheckedOut {
		return u, nil
	}
	checkout := u.checkout
	if !filetree.IsRealDir(checkout.Tree) {
		return nil, fmt.Errorf("%s is checked out in %s, which is gone, so nothing was landed: run git worktree prune", git.ShortName(move.Ref), checkout.Tree)
	}
	if u.index, err = checkout.Index(ctx); err != nil {
		return nil, err
	}
	inConflict := slices.ContainsFunc(u.index.Entries, func(e gitindex.Entry) bool { return e.Stage() != 0 })
	if inConflict || checkout.Head(ctx) != git.Symbolic+move.Ref || filetree.Exists(filepath.Join(checkout.GitDir, "MERGE_HEAD")) {
		return nil, fmt.Errorf("%s is in the middle of a merge or rebase, so nothing was landed: finish or abort that first", checkout.Tree)
	}
	incoming, err := checkout.Bare().Differences(ctx, move.Base, move.Result)
	if err != nil {
		return nil, err
	}
	var inTheWay []string
	err = filetree.Walk(checkout.Tree, func(root *filetree.Dir) error {
		inTheWay, err = u.compare(ctx, root, incoming)
		return err
	})
	if len(inTheWay) > 0 {
		return nil, fmt.Errorf("your own changes in %s are in the way, so nothing was landed: commit, stash or move %s", checkout.Tree, place.FirstFew(inTheWay))
	}
	return u, err
}

// compare fills in todo, and returns the paths at which the user has something
// that is neither the base's nor the result's.
func (u *update) compare(ctx context.Context, root *filetree.Dir, incoming []git.Difference) (inTheWay []string, err error) {
	u.seen = map[string]string{}
	going, changing := map[string]bool{}, map[string]bool{}
	for _, d := range incoming {
		u.seen[d.Path], changing[d.Path] = filetree.FingerprintAt(root, d.Path), true
		going[strings.ToLower(d.Path)] = going[strings.ToLower(d.Path)] || d.New.Mode == git.Absent
	}
	for _, d := range incoming {
		// Where case does not count, a renamed file is still there under its old spelling.
		if d.Old.Mode == git.Absent && going[strings.ToLower(d.Path)] && u.checkout.Settings.IsOn("core.ignorecase") {
			u.seen[d.Path] = ""
		}
	}
	staged := entriesAt(u.index.Index, u.seen)
	onDisk, err := u.hashFiles(ctx, staged)
	if err != nil {
		return nil, err
	}
	for _, d := range incoming {
		entry, file := staged[d.Path], onDisk[d.Path].TreeEntry()
		obstacle := filetree.ObstacleTo(root, d.Path, d.New.Mode == git.Submodule, func(path string) bool { return changing[path] })
		switch isResult := entry.TreeEntry() == d.New; {
		case entry.TreeEntry() != d.Old && !isResult:
			inTheWay = append(inTheWay, d.Path)
		case d.New.Mode.IsBlob() && file == d.New:
			// The user has made the same change.
		case file != (git.Entry{}) && (file != d.Old || isResult):
			inTheWay = append(inTheWay, d.Path)
		case file == (git.Entry{}) && entry.TreeEntry().Mode.IsBlob() && d.New.Mode != git.Absent && !entry.SkipsWorktree():
			inTheWay = append(inTheWay, d.Path) // the user has deleted it
		case obstacle != "" && d.New.Mode != git.Absent:
			inTheWay = append(inTheWay, obstacle)
		default:
			u.todo = append(u.todo, d)
		}
	}
	return slices.Compact(inTheWay), nil
}

func entriesAt(x gitindex.Index, paths map[string]string) map[string]gitindex.Entry {
	found := map[string]gitindex.Entry{}
	for _, e := range x.Entries {
		if _, wanted := paths[string(e.Path)]; wanted {
			found[string(e.Path)] = e
		}
	}
	return found
}

// hashFiles asks Git what it would stage for each file that is about to change.
// It ignores the index's flags, with which a user can hide edits from git status.
func (u *update) hashFiles(ctx context.Context, staged map[string]gitindex.Entry) (map[string]gitindex.Entry, error) {
	var paths []string
	for path, fingerprint := range u.seen {
		if filetree.IsFileFingerprint(fingerprint) {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	slices.Sort(paths)
	scratch := gitindex.File{Index: gitindex.Index{HashSize: u.index.HashSize}, Modified: u.index.Modified}
	for _, path := range paths {
		if e, tracked := staged[path]; tracked {
			scratch.Entries = append(scratch.Entries, e.WithoutFlags())
		}
	}
	if err := gitrepo.CheckEntries(&scratch, u.checkout.Tree, math.MinInt64, nil); err != nil {
		return nil, err
	}
	path := filepath.Join(u.checkout.Settings.Scratch, "files-index")
	if err := gitindex.Write(path, scratch.Encode(), scratch.Modified); err != nil {
		return nil, err
	}
	g := u.checkout.Git().WithIndex(path).WithConfig("core.sparseCheckout=false", "core.safecrlf=false")
	if err := g.UpdateIndex(ctx, paths, "--add", "--replace", "--info-only"); err != nil {
		return nil, err
	}
	hashed, err := gitindex.Read(path, scratch.HashSize)
	return entriesAt(hashed.Index, u.seen), err
}

// stage has Git write the new files into an empty folder. Git takes the files
// that are missing there for unchanged ones, and so writes only those that change.
func (u *update) stage(ctx context.Context) error {
	if !u.isCheckedOut {
		return nil
	}
	checkout := u.checkout
	if filetree.Exists(checkout.IndexPath() + ".lock") {
		return fmt.Errorf("another Git command is running in %s: try again, or delete %s.lock if there is none", checkout.Tree, checkout.IndexPath())
	}
	// The stage must be on the tree's filesystem, and is best out of sight.
	u.Tree, u.Stage = checkout.Tree, filepath.Join(checkout.Tree, stageName)
	if filepath.Dir(checkout.GitDir) == checkout.Tree {
		u.Stage = filepath.Join(checkout.GitDir, stageName)
	}
	if err := u.makeStage(); err != nil {
		return err
	}
	path := filepath.Join(checkout.Settings.Scratch, "stage-index")
	if err := gitindex.Write(path, u.index.Encode(), u.index.Modified); err != nil {
		return err
	}
	if _, err := checkout.Git().WithTree(u.newFiles()).WithIndex(path).WithConfig(gitrepo.OnEveryCore()...).Run(ctx, "read-tree", "-m", "-u", u.move.Base, u.move.Result); err != nil {
		return gitrepo.ExplainFullDisk(u.Stage, err)
	}
	return filetree.Between(u.Tree, u.newFiles(), func(tree, staged *filetree.Dir) error {
		for _, d := range u.todo {
			switch now := u.seen[d.Path]; {
			case d.New.Mode == git.Submodule && now == filetree.FolderFingerprint:
			case d.New.Mode != git.Absent && filetree.FingerprintAt(staged, d.Path) != "":
				u.put(staged, d.Path, now)
			default:
				u.takeAway(d.Path, now)
				u.takeAwayEmptyParents(d.Path)
				if d.New.Mode != git.Absent {
					u.leftOut = append(u.leftOut, d.Path)
				}
			}
		}
		return nil
	})
}

// apply brings in the files, and then the index.
func (u *update) apply(ctx context.Context, l *lock) error {
	if !u.isCheckedOut {
		return nil
	}
	if err := l.apply(journal{Swap: u.swap, Checkout: u.checkout.Location, Move: u.move}); err != nil {
		return err
	}
	if err := moveIndex(ctx, u.checkout, u.move.Base, u.move.Result); err != nil {
		return err
	}
	u.indexMoved = true
	return u.checkout.FlagEntries(ctx, u.leftOut, "--skip-worktree")
}

// moveIndex changes the entries that differ between two commits, and no file.
func moveIndex(ctx context.Context, r gitrepo.Repo, from, to string) error {
	return r.ChangeIndex(ctx, "", "read-tree", "-m", "-i", from, to)
}

// undo puts back whatever apply has changed.
func (u *update) undo(ctx context.Context, l *lock) error {
	if !u.isCheckedOut {
		return nil
	}
	var indexErr error
	if u.indexMoved {
		indexErr = moveIndex(ctx, u.checkout, u.move.Result, u.move.Base)
	}
	filesErr := u.swap.undo()
	if err := errors.Join(indexErr, filesErr); err != nil {
		return fmt.Errorf("some files of %s are not as they were, and the next dabs land puts them back: %w", u.Tree, err)
	}
	return l.forget()
}

// finish tidies up once the branch has moved.
func (u *update) finish(ctx context.Context, l *lock) error {
	if !u.isCheckedOut {
		return nil
	}
	// As after git merge: git reset ORIG_HEAD goes back, and the index knows the new files.
	_, _ = u.checkout.Bare().Run(ctx, "update-ref", "--no-deref", "ORIG_HEAD", u.move.Base)
	_, _ = u.checkout.Git().Run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
	if err := filetree.SyncFilesystems(u.Tree, u.checkout.Common); err != nil {
		return err
	}
	if err := u.discard(); err != nil {
		return err
	}
	return l.forget()
}
