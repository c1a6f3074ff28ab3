package checkout

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
)

// saveCommits packs every object of a worktree that its base lacks, since git gc
// may take those once the worktree is gone. No other ref is safe keeping: a
// remote's branch goes with a fetch, and a tag or a side branch without a trace.
func (s *Sweep) saveCommits(ctx context.Context, w *Worktree, parent repo, tip string, registered bool) error {
	bases, err := s.basesOf(ctx, w, parent)
	if err != nil {
		return err
	}
	needed := []string{tip, w.Start, w.Landed}
	needed = append(needed, objectIDsIn(readLine(filepath.Join(w.Common, "logs", w.ref())))...)
	if parent.settings.hasReftable() && tip != "" {
		needed = append(needed, reflogOf(ctx, parent, w.ref())...)
	}
	w.Tip, w.Head, w.Retired = tip, "", false
	if registered {
		own := repo{w.location, parent.settings}
		w.Head, _ = own.tip(ctx)
		needed = append(needed, w.Head)
		needed = append(needed, namedIn(w.GitDir)...)
		needed = append(needed, own.stagedObjects(ctx)...)
		if parent.settings.hasReftable() {
			needed = append(needed, reflogOf(ctx, own, "HEAD")...)
		}
	}
	needed = append(needed, w.underSideWork(ctx, parent, bases)...)
	needed = slices.DeleteFunc(needed, func(id string) bool { return slices.Contains(bases, id) })
	// An old reflog entry may name what is already gone.
	needed, err = presentIn(ctx, parent.bare(), needed)
	if err != nil {
		return err
	}
	if err := w.writePack(ctx, parent, needed, bases); err != nil {
		return err
	}
	return w.saveDurably()
}

func (w *Worktree) writePack(ctx context.Context, parent repo, needed, bases []string) error {
	pack := w.path(packName)
	if len(needed) == 0 {
		return os.RemoveAll(pack)
	}
	pending := pack + ".new"
	defer os.Remove(pending)
	request := lines(needed, "") + lines(bases, "^")
	if err := w.keepLargeFiles(ctx, parent, request); err != nil {
		return err
	}
	// What a partial clone has never fetched, its remote still has.
	err := packTo(ctx, parent.bare(), pending, request, true, "--missing=allow-promisor")
	if err != nil {
		return err
	}
	return os.Rename(pending, pack)
}

// basesOf returns the commits whose history a retired worktree may leave to its
// repository: its base, or without one the user's branches. Another worktree's
// branch is no base, as it may be removed next.
func (s *Sweep) basesOf(ctx context.Context, w *Worktree, parent repo) ([]string, error) {
	isUsers := func(ref string) bool { return strings.HasPrefix(ref, heads) && !strings.HasPrefix(ref, heads+"dabs/") }
	if isUsers(w.Base) {
		if base := parent.ref(ctx, w.Base); base != "" {
			return []string{base}, nil
		}
	}
	if tips, known := s.branchTips[parent.Common]; known {
		return tips, nil
	}
	all, err := parent.refs(ctx)
	if err != nil {
		return nil, err
	}
	var tips []string
	for ref, commit := range all {
		if isUsers(ref) {
			tips = append(tips, commit)
		}
	}
	s.branchTips[parent.Common] = tips
	return tips, nil
}

// namedIn lists the objects that the files of a worktree's Git directory name:
// its reflog, its own refs, and the state of a merge, rebase or bisection.
func namedIn(gitDir string) []string {
	var ids []string
	_ = filepath.WalkDir(gitDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // the rest still counts
		}
		switch name := strings.TrimPrefix(path, gitDir+"/"); {
		case name == "modules" || name == "reftable" || name == "lfs":
			// Submodules move along with their objects, and the others are not text.
			return fs.SkipDir
		case name == "FETCH_HEAD" || name == "index" || strings.HasPrefix(name, "sharedindex."):
			// What was merely fetched is not the worktree's, and an index is not text.
		case entry.Type().IsRegular():
			ids = append(ids, objectIDsIn(readLine(path))...)
		}
		return nil
	})
	return ids
}

func objectIDsIn(text string) []string {
	return slices.DeleteFunc(strings.Fields(text), func(word string) bool { return !isObjectID(word) })
}

// reflogOf asks Git for a reflog that is not a text file. A ref may have none.
func reflogOf(ctx context.Context, r repo, ref string) []string {
	text, _ := r.bare().Run(ctx, "rev-list", "--walk-reflogs", ref, "--")
	return objectIDsIn(text)
}

// stagedObjects lists the objects of the index that HEAD may lack. An index that
// cannot be read has none that could come back.
func (r repo) stagedObjects(ctx context.Context) []string {
	changes, err := r.bare().Run(ctx, "diff-index", "--cached", "--raw", "--no-renames", "--ignore-submodules", "-z", "HEAD", "--")
	var ids []string
	// Each change is ":MODE MODE OLD NEW STATUS", and then its path.
	for change := range slices.Chunk(fields([]byte(changes)), 2) {
		if words := strings.Fields(change[0]); len(words) == 5 {
			ids = append(ids, words[3])
		}
	}
	// That leaves out the sides of a conflict, and everything if HEAD is unborn.
	file, _ := r.index(ctx)
	for _, entry := range file.entries {
		if entry.mode() != gitlinkMode && (entry.stage() > 0 || err != nil) {
			ids = append(ids, entry.id())
		}
	}
	return ids
}

// underSideWork lists what a box's stashes and side branches lead to. They stay in
// the box's Git directory, which borrows some of those objects from the repository.
func (w *Worktree) underSideWork(ctx context.Context, parent repo, bases []string) []string {
	if !exists(filepath.Join(w.privateDir(), ledgerName)) {
		return nil
	}
	var ids []string
	// What a box has damaged must not keep its worktree from being removed.
	_ = withPrivate(w.privateDir(), func(p *private) error {
		tips := objectsOf(p.sideTips(ctx))
		if len(tips) == 0 {
			return nil
		}
		return p.withBoxObjects(ctx, parent, func(g git.Repo, _ string) error {
			request := strings.NewReader(lines(tips, "") + lines(bases, "^"))
			listing, err := g.Output(ctx, request, "rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin")
			ids = objectIDsIn(string(listing))
			return err
		})
	})
	return ids
}

// presentIn keeps those of the given words that name an object which Git has.
func presentIn(ctx context.Context, g git.Repo, ids []string) ([]string, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !isObjectID(id) || strings.Trim(id, "0") == "" })
	if len(ids) == 0 {
		return nil, nil
	}
	slices.Sort(ids)
	request := strings.NewReader(lines(slices.Compact(ids), ""))
	answers, err := g.WithEnv("GIT_NO_LAZY_FETCH=1").Output(ctx, request, "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return nil, err
	}
	// The answer for any other is "ID missing".
	return slices.DeleteFunc(strings.Split(string(answers), "\n"), func(line string) bool { return !isObjectID(line) }), nil
}
