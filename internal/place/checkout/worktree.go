package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// The parts of a worktree's folder.
const (
	worktreeName = "worktree.json"
	privateName  = "private"
)

// A Worktree is a linked worktree that we cut, on a branch of its own.
type Worktree struct {
	store Store
	dir   string
	// recorded and recordedOrigin are the paths before their links were resolved.
	recorded       location
	recordedOrigin string
	// unrecorded says that it was found through its repository.
	unrecorded bool
	// Boxes are the folders of the boxes on it, whose work is to count as its own.
	Boxes []string `json:"-"`

	Version int    `json:"version"`
	Node    string `json:"node"`
	location
	Branch string `json:"branch"`
	// Renamed says that the user named the branch, which therefore outlives the worktree.
	Renamed bool `json:"renamed,omitempty"`
	// Origin is the working tree that it was cut from, and Base that tree's branch then.
	Origin string `json:"origin"`
	Base   string `json:"base,omitempty"`
	// Start is the commit from which work counts.
	Start string `json:"start,omitempty"`
	// Landed is the last commit that was landed, and LandedAs what it became.
	Landed     string      `json:"landed,omitempty"`
	LandedAs   string      `json:"landedAs,omitempty"`
	Submodules []submodule `json:"submodules,omitempty"`
	// Tip and Head are where the branch and HEAD stood when the worktree was retired.
	Tip  string `json:"tip,omitempty"`
	Head string `json:"head,omitempty"`
	// Retired says that the repository has been without it since a removal.
	Retired bool `json:"retired,omitempty"`
}

// A Site says where a new place goes.
type Site struct {
	Node   string
	Dir    string // the node's folder for this package
	Path   string // the place's files
	Branch string // for a worktree
}

func (w *Worktree) path(name string) string { return filepath.Join(w.dir, name) }
func (w *Worktree) privateDir() string      { return w.path(privateName) }
func (w *Worktree) ref() string             { return heads + w.Branch }

// OpenWorktree is ReadWorktree for a command that changes things. It writes a
// record that was lost.
func (s Store) OpenWorktree(site Site, origin string) (*Worktree, error) {
	w, err := s.ReadWorktree(site, origin)
	if err != nil || !w.unrecorded {
		return w, err
	}
	if err := w.save(); err != nil {
		return nil, err
	}
	return w, w.mark()
}

// ReadWorktree loads a worktree, and writes nothing. One without a usable record
// is found again through the repository that it was cut from.
func (s Store) ReadWorktree(site Site, origin string) (*Worktree, error) {
	if w, err := s.loadWorktree(site.Dir); err == nil {
		return w, nil
	}
	tree, err := state.RealPath(site.Path)
	if err != nil {
		return nil, err
	}
	w := &Worktree{store: s, dir: site.Dir, Version: recordVersion, Node: site.Node, Branch: site.Branch, Origin: resolve(origin)}
	w.Tree = tree
	parent, err := locate(w.Origin)
	if err != nil {
		return w, nil
	}
	w.Common = parent.Common
	for _, l := range parent.checkouts() {
		if l.Tree == tree && l.GitDir != l.Common {
			w.location, w.unrecorded = l, true
			break
		}
	}
	return w, nil
}

// parent opens the repository that the worktree belongs to.
func (w *Worktree) parent(ctx context.Context) (repo, error) {
	if w.Common == "" || !exists(filepath.Join(w.Common, "objects")) {
		return repo{}, fmt.Errorf("the repository of %s, %s, is gone: move it back, or take the files from %s", w.Node, w.Origin, w.Tree)
	}
	l, err := locate(w.Origin)
	if err != nil || l.Common != w.Common {
		l = location{w.Common, w.Common, w.Common}
	}
	return w.store.open(ctx, l)
}

// open returns the worktree's own repository, and the parent.
func (w *Worktree) open(ctx context.Context) (own, parent repo, err error) {
	if parent, err = w.parent(ctx); err != nil {
		return own, parent, err
	}
	switch {
	case !exists(w.GitDir) && !exists(w.Tree):
		return own, parent, fmt.Errorf("the worktree %s was removed without dabs: finish with dabs rm %[1]s --force", w.Node)
	case w.Retired && !w.isRegistered():
		return own, parent, fmt.Errorf("only the files of %s were restored, in %s; %s", w.Node, w.Tree, w.reattachAdvice())
	case w.GitDir == "" || !exists(w.GitDir):
		return own, parent, fmt.Errorf("%s no longer knows the worktree %s: take the files from %s", w.Origin, w.Node, w.Tree)
	}
	own = repo{w.location, parent.settings}
	return own, parent, w.followRename(ctx, own)
}

// Check makes sure that a box can be given the worktree.
func (w *Worktree) Check(ctx context.Context) error {
	if _, _, err := w.open(ctx); err != nil {
		return err
	} else if !isRealDir(w.Tree) {
		return fmt.Errorf("the checkout of %s, %s, is gone", w.Node, w.Tree)
	}
	if err := connect(w.location); err != nil {
		return err
	}
	return w.checkMatch()
}

// connect points a tree at its Git directory. The file is left alone if it is
// right, since replacing it would uncover it in a running box.
func connect(l location) error {
	if now, _ := readPointer(l.Tree, ".git", "gitdir: "); now == l.GitDir {
		return nil
	}
	return filetree.Walk(l.Tree, func(tree *filetree.Dir) error {
		if tree.Unlink(".git") != nil {
			_ = tree.Rename(".git", tree, ".git"+asideSuffix)
		}
		return tree.WriteFile(".git", []byte("gitdir: "+l.GitDir+"\n"))
	})
}

// PlanWorktree checks that a worktree can be cut from the repository around
// origin, and changes nothing.
func (s Store) PlanWorktree(ctx context.Context, origin string) (*Worktree, error) {
	parent, err := s.find(ctx, origin)
	if err != nil {
		return nil, err
	}
	w := &Worktree{store: s, Version: recordVersion, Origin: parent.Tree, location: location{Common: parent.Common}}
	if w.Start, w.Base = parent.tip(ctx); !isObjectID(w.Start) {
		return nil, fmt.Errorf("%s %w", parent.Tree, errNoCommit)
	}
	return w, nil
}

// Cut makes a planned worktree. After a failure, Retire removes what there is.
func (w *Worktree) Cut(ctx context.Context, site Site) (Notes, error) {
	parent, err := w.parent(ctx)
	if err != nil {
		return nil, err
	}
	var origin status
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { origin, _ = parent.status(ctx, w.store.cachePath(parent.Tree, "status")) })
	var notes Notes
	err = w.make(ctx, parent, site, w.Start, func() (err error) {
		notes, err = w.populate(ctx, parent, w.Tree, filepath.Join(w.GitDir, "index"))
		return err
	})
	if err != nil {
		return nil, err
	}
	own := repo{w.location, parent.settings}
	if err := errors.Join(w.addSubmodules(ctx, own, parent, &notes), w.addIncluded(ctx, parent), w.save(), w.mark()); err != nil {
		return nil, err
	}
	if group.Wait(); origin.dirty() {
		notes.add("the uncommitted changes in %s are left out of the worktree", parent.Tree)
	}
	return notes, nil
}

// make registers the worktree, with its branch at tip, and has fill write its files.
func (w *Worktree) make(ctx context.Context, parent repo, site Site, tip string, fill func() error) error {
	tree, err := vacant(site.Path)
	switch {
	case err != nil:
		return err
	case !isRefName(heads + site.Branch):
		return fmt.Errorf("%q cannot name a branch: choose another name", site.Branch)
	case parent.ref(ctx, heads+site.Branch) != "":
		return fmt.Errorf("%s already has a branch %s: choose another name, or delete that branch", parent.Tree, site.Branch)
	}
	w.dir, w.Node, w.Branch, w.Tree = site.Dir, site.Node, site.Branch, tree
	for w.GitDir = filepath.Join(w.Common, "worktrees", site.Node); exists(w.GitDir); {
		w.GitDir += "1"
	}
	if err := w.save(); err != nil {
		return err
	}
	// Once begun, a change to the repository is not interrupted.
	branched := make(chan error, 1)
	go func() {
		branched <- parent.moveRef(context.WithoutCancel(ctx), w.ref(), "", tip, "dabs: cut for "+w.Node)
	}()
	// The tree gets its .git first, since Git prunes a registration whose tree has none.
	err = os.MkdirAll(w.Tree, 0o777)
	if err == nil {
		err = connect(w.location)
	}
	if err == nil {
		err = w.register(ctx, parent)
	}
	if err == nil {
		err = fill()
	}
	if branchErr := <-branched; branchErr != nil {
		if folder := filepath.Dir(w.ref()); parent.ref(ctx, folder) != "" {
			branchErr = fmt.Errorf("%s has a branch %s, beside which Git allows no %s: rename it with git branch -m %[2]s NAME", parent.Tree, short(folder), w.Branch)
		}
		w.Branch = "" // not ours to delete
		return errors.Join(branchErr, w.save())
	}
	return err
}

// vacant resolves the path of a place to be.
func vacant(path string) (string, error) {
	resolved, err := state.RealPath(path)
	if err != nil {
		return "", err
	} else if entries, err := os.ReadDir(resolved); len(entries) > 0 || (err != nil && exists(resolved)) {
		return "", fmt.Errorf("%s already exists and is not an empty folder: move it, or choose another at:", path) //nolint:staticcheck // the colon is the key's
	}
	return resolved, nil
}

// register writes what git worktree add would; see gitrepository-layout(5).
func (w *Worktree) register(ctx context.Context, parent repo) error {
	if err := os.MkdirAll(w.GitDir, 0o777); err != nil {
		return err
	}
	// git-crypt looks for its keys in each worktree's own Git directory.
	if keys := filepath.Join(w.GitDir, "git-crypt"); exists(filepath.Join(w.Common, "git-crypt")) && !exists(keys) {
		if err := os.Symlink("../../git-crypt", keys); err != nil {
			return err
		}
	}
	write := func(name, text string) error {
		return os.WriteFile(filepath.Join(w.GitDir, name), []byte(text+"\n"), 0o666)
	}
	err := errors.Join(write("gitdir", filepath.Join(w.Tree, ".git")), write("commondir", "../.."))
	if err != nil || !parent.settings.hasReftable() {
		return errors.Join(err, write("HEAD", symbolic+w.ref()))
	}
	err = errors.Join(write("HEAD", symbolic+heads+".invalid"),
		os.Mkdir(filepath.Join(w.GitDir, "refs"), 0o777), os.Mkdir(filepath.Join(w.GitDir, "reftable"), 0o777))
	if err == nil {
		_, err = repo{w.location, parent.settings}.bare().Run(ctx, "symbolic-ref", "HEAD", w.ref())
	}
	return err
}

// duplicate gives an index, if there is one, a second name.
func duplicate(path, newPath string) error {
	if !exists(path) || os.Link(path, newPath) == nil {
		return nil
	}
	file, _ := readIndex(path, 20) // only its bytes and time matter
	return writeIndex(newPath, file.data, file.modified)
}

// Fork makes a second worktree with the same commits, index and files.
func (w *Worktree) Fork(ctx context.Context, site Site) (Notes, error) {
	notes, err := w.Sync(ctx)
	if err != nil {
		return nil, err
	}
	own, parent, err := w.open(ctx)
	if err != nil {
		return nil, err
	}
	tip, _ := own.tip(ctx)
	if tip == "" {
		return nil, fmt.Errorf("%s is on no commit", w.Node)
	}
	fork := *w
	fork.Renamed = false
	fork.Submodules = nil
	err = fork.make(ctx, parent, site, tip, func() error {
		files := filetree.Copier{Skip: func(path string) bool { return path == ".git" }}
		return explainUnreadable(files.Tree(ctx, w.Tree, fork.Tree))
	})
	if err != nil {
		return nil, err
	}
	if err := duplicate(own.indexPath(), filepath.Join(fork.GitDir, "index")); err != nil {
		return nil, err
	}
	if err := fork.copySubmodules(ctx, w); err != nil {
		return nil, err
	}
	return notes, errors.Join(fork.save(), fork.mark())
}

// Sync carries the branch between the worktree's boxes and the repository.
func (w *Worktree) Sync(ctx context.Context) (notes Notes, err error) {
	if !exists(filepath.Join(w.privateDir(), ledgerName)) {
		return nil, nil
	}
	err = withPrivate(w.privateDir(), func(p *private) (err error) {
		notes, err = w.store.syncAndTell(ctx, p)
		return err
	})
	return notes, err
}
