package worktree

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/finder"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/privategit"
	"paddock/internal/sys/filetree"
)

// keepLargeFiles gives a retired worktree its own link to each file of Git LFS
// that the requested commits point to, since git lfs prune may take those.
func (w *Worktree) keepLargeFiles(ctx context.Context, parent gitrepo.Repo, request git.Revisions) error {
	if !filetree.IsRealDir(filepath.Join(w.Common, "lfs", "objects")) {
		return nil
	}
	g := parent.Bare()
	listing, err := g.RevList(ctx, request, "--objects", "--no-object-names", "--missing=allow-any", "--filter=blob:limit=1025")
	if err != nil {
		return err
	}
	var names []string
	err = g.EachBlob(ctx, listing, git.LargestPointer, func(_ int, text []byte) {
		if name, _ := git.ParsePointer(string(text)); name != "" {
			names = append(names, name)
		}
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		below := git.LargeFilePath(name)
		source, target := filepath.Join(w.Common, below), filepath.Join(w.Dir, below)
		if !filetree.Exists(source) || filetree.Exists(target) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		if os.Link(source, target) == nil {
			continue
		}
		if err := filetree.CopyPaths(ctx, filepath.Dir(source), filepath.Dir(target), []string{name}); err != nil {
			return err
		}
	}
	return nil
}

// saveCommits packs every object of a worktree that its base lacks, since git gc
// may take those once the worktree is gone. No other ref is sure to keep them: a
// remote's branch goes with a fetch, and a tag or another branch without a trace.
func (w *Worktree) saveCommits(ctx context.Context, parent gitrepo.Repo, tip string, registered bool) error {
	bases, err := w.lastingBases(ctx, parent)
	if err != nil {
		return err
	}
	needed := []string{tip, w.Start, w.Landed}
	needed = append(needed, git.ObjectIDsIn(filetree.ReadText(filepath.Join(w.Common, "logs", w.Ref())))...)
	if parent.Settings.HasReftable() && tip != "" {
		needed = append(needed, gitrepo.ReflogOf(ctx, parent, w.Ref())...)
	}
	w.Tip, w.Head, w.Retired = tip, "", false
	if registered {
		own := parent.At(w.Location)
		w.Head, _ = own.Tip(ctx)
		needed = append(needed, w.Head)
		needed = append(needed, namedIn(w.GitDir)...)
		needed = append(needed, stagedObjects(ctx, own)...)
		if parent.Settings.HasReftable() {
			needed = append(needed, gitrepo.ReflogOf(ctx, own, "HEAD")...)
		}
	}
	needed = append(needed, w.neededByBox(ctx, parent, bases)...)
	needed = slices.DeleteFunc(needed, func(id string) bool { return !git.IsObjectID(id) || slices.Contains(bases, id) })
	// An old reflog entry may name what is already gone.
	needed, err = parent.Bare().Present(ctx, place.Union(needed, nil))
	if err != nil {
		return err
	}
	if err := w.writePack(ctx, parent, needed, bases); err != nil {
		return err
	}
	return w.SaveDurably()
}

func (w *Worktree) writePack(ctx context.Context, parent gitrepo.Repo, needed, bases []string) error {
	pack := w.Path(packName)
	if len(needed) == 0 {
		return os.RemoveAll(pack)
	}
	pending := pack + ".new"
	defer os.Remove(pending)
	request := git.Revisions{Wanted: needed, Except: bases}
	if err := w.keepLargeFiles(ctx, parent, request); err != nil {
		return err
	}
	// What a partial clone has never fetched, its remote still has.
	file, err := parent.Bare().Pack(ctx, pending, request, "--missing=allow-promisor")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Sync(); err != nil {
		return err
	}
	return os.Rename(pending, pack)
}

// lastingBases returns the commits whose history a retired worktree may leave to its
// repository: its base, or without one the user's branches. Another worktree's
// branch is no base, as it may be removed next.
func (w *Worktree) lastingBases(ctx context.Context, parent gitrepo.Repo) ([]string, error) {
	isUsers := func(ref string) bool {
		return strings.HasPrefix(ref, git.Heads) && !strings.HasPrefix(ref, git.Heads+"dabs/")
	}
	if isUsers(w.Base) {
		if base := parent.Ref(ctx, w.Base); base != "" {
			return []string{base}, nil
		}
	}
	all, err := parent.Refs(ctx)
	maps.DeleteFunc(all, func(ref, _ string) bool { return !isUsers(ref) })
	return all.Objects(), err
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
			ids = append(ids, git.ObjectIDsIn(filetree.ReadText(path))...)
		}
		return nil
	})
	return ids
}

// stagedObjects lists the objects of the index that HEAD may lack. An index that
// cannot be read has none that could come back.
func stagedObjects(ctx context.Context, r gitrepo.Repo) []string {
	changes, err := r.Bare().Staged(ctx, "HEAD")
	var ids []string
	for _, change := range changes {
		if change.New.Mode.IsBlob() {
			ids = append(ids, change.New.ID)
		}
	}
	// That leaves out the sides of a conflict, and everything if HEAD is unborn.
	file, _ := r.Index(ctx)
	for _, entry := range file.Entries {
		if entry.Mode() != git.Submodule && (entry.Stage() > 0 || err != nil) {
			ids = append(ids, entry.ID())
		}
	}
	return ids
}

// neededByBox lists what a box's stashes and other branches lead to. They stay in
// the box's Git directory, which borrows some of those objects from the repository.
func (w *Worktree) neededByBox(ctx context.Context, parent gitrepo.Repo, bases []string) []string {
	var ids []string
	// What a box has damaged must not keep its worktree from being removed.
	_ = privategit.WithWorktreeDir(w.PrivateDir(), func(p *privategit.Dir) error {
		tips := finder.ObjectsOf(p.OwnTips(ctx))
		if len(tips) == 0 {
			return nil
		}
		return p.WithBoxObjects(ctx, parent, func(g git.Repo, _ string) error {
			var err error
			ids, err = g.RevList(ctx, git.Revisions{Wanted: tips, Except: bases}, "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any")
			return err
		})
	})
	return ids
}
