package checkout

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/internal/git"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
)

// An update takes the checkout that has a branch along when the branch moves.
// git merge writes into the checkout as it goes, and leaves what it has written
// if it fails. So Git writes to a folder of ours, and a swap brings that in.
type update struct {
	swap
	move branchMove
	// held says that some checkout has the branch. Otherwise there is nothing to do.
	held   bool
	holder repo
	index  indexFile
	// todo are the paths whose files change, and seen their marks before they were checked.
	todo []git.Difference
	seen map[string]string
	// leftOut are the new entries that the user's sparse checkout has no files for.
	leftOut []string
	// indexMoved says that the holder's index has the result.
	indexMoved bool
}

// planUpdate checks that moving a branch would overwrite nothing of the user's.
func (r repo) planUpdate(ctx context.Context, move branchMove) (u *update, err error) {
	u = &update{move: move}
	if u.holder, u.held = r.holderOf(ctx, move.Ref); !u.held {
		return u, nil
	}
	holder := u.holder
	if !isRealDir(holder.Tree) {
		return nil, fmt.Errorf("%s is checked out in %s, which is gone, so nothing was landed: run git worktree prune", short(move.Ref), holder.Tree)
	}
	if u.index, err = holder.index(ctx); err != nil {
		return nil, err
	}
	inConflict := slices.ContainsFunc(u.index.entries, func(e indexEntry) bool { return e.stage() != 0 })
	if inConflict || holder.head(ctx) != symbolic+move.Ref || exists(filepath.Join(holder.GitDir, "MERGE_HEAD")) {
		return nil, fmt.Errorf("%s is in the middle of a merge or rebase, so nothing was landed: finish or abort that first", holder.Tree)
	}
	incoming, err := holder.bare().Differences(ctx, move.Base, move.Result)
	if err != nil {
		return nil, err
	}
	var inTheWay []string
	err = filetree.Walk(holder.Tree, func(root *filetree.Dir) error {
		inTheWay, err = u.compare(ctx, root, incoming)
		return err
	})
	if len(inTheWay) > 0 {
		return nil, fmt.Errorf("your own changes in %s are in the way, so nothing was landed: commit, stash or move %s", holder.Tree, Some(inTheWay))
	}
	return u, err
}

// compare fills in todo, and returns the paths at which the user has something
// that is neither the base's nor the result's.
func (u *update) compare(ctx context.Context, root *filetree.Dir, incoming []git.Difference) (inTheWay []string, err error) {
	u.seen = map[string]string{}
	going, changing := map[string]bool{}, map[string]bool{}
	for _, d := range incoming {
		u.seen[d.Path], changing[d.Path] = markAt(root, d.Path), true
		going[strings.ToLower(d.Path)] = going[strings.ToLower(d.Path)] || d.New.Mode == git.Absent
	}
	for _, d := range incoming {
		// Where case does not count, a renamed file is still there under its old spelling.
		if d.Old.Mode == git.Absent && going[strings.ToLower(d.Path)] && u.holder.settings.isOn("core.ignorecase") {
			u.seen[d.Path] = ""
		}
	}
	staged := entriesAt(u.index.index, changing)
	onDisk, err := u.hashFiles(ctx, root, staged)
	if err != nil {
		return nil, err
	}
	for _, d := range incoming {
		entry, file := staged[d.Path], onDisk[d.Path].tracked()
		obstacle := obstacleTo(root, d.Path, d.New.Mode == git.Submodule, func(path string) bool { return changing[path] })
		switch isResult := entry.tracked() == d.New; {
		case entry.tracked() != d.Old && !isResult:
			inTheWay = append(inTheWay, d.Path)
		case d.New.Mode.IsBlob() && file == d.New:
			// The user has made the same change.
		case file != (git.Entry{}) && (file != d.Old || isResult):
			inTheWay = append(inTheWay, d.Path)
		case file == (git.Entry{}) && entry.tracked().Mode.IsBlob() && d.New.Mode != git.Absent && entry.extended&skipWorktree == 0:
			inTheWay = append(inTheWay, d.Path) // the user has deleted it
		case obstacle != "" && d.New.Mode != git.Absent:
			inTheWay = append(inTheWay, obstacle)
		default:
			u.todo = append(u.todo, d)
		}
	}
	return slices.Compact(inTheWay), nil
}

func entriesAt(x index, paths map[string]bool) map[string]indexEntry {
	found := map[string]indexEntry{}
	for _, e := range x.entries {
		if paths[string(e.path)] {
			found[string(e.path)] = e
		}
	}
	return found
}

// tracked is the entry as a tree would have it. The zero indexEntry is nothing.
func (e indexEntry) tracked() git.Entry {
	if e.fixed == nil {
		return git.Entry{}
	}
	return git.Entry{Mode: git.Mode(e.mode()), ID: e.id()}
}

// hashFiles has Git say what it would stage for each file that is about to
// change. It sees through the flags with which a user hides edits from git status.
func (u *update) hashFiles(ctx context.Context, root *filetree.Dir, staged map[string]indexEntry) (map[string]indexEntry, error) {
	present := map[string]bool{}
	var paths []string
	for path, mark := range u.seen {
		if isFileMark(mark) {
			present[path] = true
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	slices.Sort(paths)
	scratch := index{hashSize: u.index.hashSize}
	for _, path := range paths {
		if e, tracked := staged[path]; tracked {
			e.fixed, e.flags, e.extended = slices.Clone(e.fixed), 0, 0
			if stat := statAt(root, path); !e.matches(&stat) || filestamp.Of(&stat).ChangedSince(u.index.modified.Nano()) {
				e.forgetStat()
			}
			scratch.entries = append(scratch.entries, e)
		}
	}
	path := filepath.Join(u.holder.settings.scratch, "files-index")
	if err := writeIndex(path, scratch.encode(), soon()); err != nil {
		return nil, err
	}
	g := u.holder.git().WithIndex(path).WithConfig("core.sparseCheckout=false", "core.safecrlf=false")
	if _, err := g.Output(ctx, strings.NewReader(joinFields(paths)), "update-index", "--add", "--replace", "--info-only", "-z", "--stdin"); err != nil {
		return nil, err
	}
	hashed, err := readIndex(path, scratch.hashSize)
	return entriesAt(hashed.index, present), err
}

// stage has Git write the new files into an empty folder. It takes the missing
// files there for unchanged ones, and writes only those that the move changes.
func (u *update) stage(ctx context.Context) error {
	if !u.held {
		return nil
	}
	holder := u.holder
	if exists(holder.indexPath() + ".lock") {
		return fmt.Errorf("another Git command is running in %s: try again, or delete %s.lock if there is none", holder.Tree, holder.indexPath())
	}
	// The stage must be on the tree's filesystem, and is best out of sight.
	u.Tree, u.Stage = holder.Tree, filepath.Join(holder.Tree, stageName)
	if filepath.Dir(holder.GitDir) == holder.Tree {
		u.Stage = filepath.Join(holder.GitDir, stageName)
	}
	if err := u.makeStage(); err != nil {
		return err
	}
	path := filepath.Join(holder.settings.scratch, "stage-index")
	if err := writeIndex(path, u.index.encode(), u.index.modified); err != nil {
		return err
	}
	if _, err := holder.git().WithTree(u.newFiles()).WithIndex(path).Run(ctx, "read-tree", "-m", "-u", u.move.Base, u.move.Result); err != nil {
		return explainFullDisk(u.Stage, err)
	}
	return filetree.Between(u.Tree, u.newFiles(), func(tree, staged *filetree.Dir) error {
		for _, d := range u.todo {
			switch now := u.seen[d.Path]; {
			case d.New.Mode == git.Submodule && now == folderMark:
			case d.New.Mode != git.Absent && markAt(staged, d.Path) != "":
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
func (u *update) apply(ctx context.Context, turn *Turn) error {
	if !u.held {
		return nil
	}
	if err := turn.record(unfinished{Swap: u.swap, Checkout: u.holder.location, Move: u.move}); err != nil {
		return err
	}
	if err := u.swap.apply(); err != nil {
		return err
	}
	if err := u.holder.moveIndex(ctx, u.move.Base, u.move.Result); err != nil {
		return err
	}
	u.indexMoved = true
	if len(u.leftOut) == 0 {
		return nil
	}
	return u.holder.changeIndex(ctx, joinFields(u.leftOut), "update-index", "--skip-worktree", "-z", "--stdin")
}

// moveIndex changes the entries that differ between two commits, and no file.
func (r repo) moveIndex(ctx context.Context, from, to string) error {
	return r.changeIndex(ctx, "", "read-tree", "-m", "-i", from, to)
}

// changeIndex waits a little for the index, since an editor that sees files
// change runs git status, which locks it.
func (r repo) changeIndex(ctx context.Context, input string, args ...string) (err error) {
	for _, pause := range []time.Duration{0, 50 * time.Millisecond, 250 * time.Millisecond, time.Second} {
		time.Sleep(pause)
		if _, err = r.git().Output(ctx, strings.NewReader(input), args...); !git.Said(err, "index.lock") {
			break
		}
	}
	return err
}

// undo puts back whatever apply has changed.
func (u *update) undo(ctx context.Context, turn *Turn) error {
	if !u.held {
		return nil
	}
	var indexErr error
	if u.indexMoved {
		indexErr = u.holder.moveIndex(ctx, u.move.Result, u.move.Base)
	}
	if err := errors.Join(indexErr, u.swap.undo()); err != nil {
		return fmt.Errorf("some files of %s are not as they were, and the next dabs land puts them back: %w", u.Tree, err)
	}
	return turn.forget()
}

// finish tidies up once the branch has moved.
func (u *update) finish(ctx context.Context, turn *Turn) error {
	if !u.held {
		return nil
	}
	// As after git merge: git reset ORIG_HEAD goes back, and the index knows the new files.
	_, _ = u.holder.bare().Run(ctx, "update-ref", "--no-deref", "ORIG_HEAD", u.move.Base)
	_, _ = u.holder.git().Run(ctx, "update-index", "-q", "--ignore-submodules", "--refresh")
	if err := filetree.SyncFilesystems(u.Tree, u.holder.Common); err != nil {
		return err
	}
	if err := u.discard(); err != nil {
		return err
	}
	return turn.forget()
}
