// Package finder finds the commits, stashes and uncommitted files that would be
// lost with a tree, in every repository that it holds. What cannot be read counts as work.
package finder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Finder looks for work in all that would go with one tree: a worktree, a
// copy, a box's private Git directory or a workspace.
type Finder struct {
	// Root is the tree. It is empty if only the Git directories would go.
	Root    string
	GitDirs []*GitDir
	// Trees are the working trees, by their path from Root.
	Trees map[string]func(context.Context) (gitrepo.Status, error)
	// CommitsOnly is for a caller that judges files by other means.
	CommitsOnly bool
	// Untouched are folders, by their path from Root, that are known to be as setup made them.
	Untouched []string
	// SurvivorsOf names the Git directories that outlive one found at a path.
	SurvivorsOf func(path string) []string
	// AlsoGoing are the Git directories of a survivor's linked worktrees that go too.
	AlsoGoing []string
	// UsersRepository is the Git directory that the tree belongs to, if that stays.
	UsersRepository string

	mode mode
	// folders are the parts of Root to search.
	folders []string
	// safe are commits that exist elsewhere, whichever repository has them.
	safe       []string
	scratchDir string

	// What was found.
	Statuses   map[string]gitrepo.Status
	Unreadable []string
}

// New returns a finder for the tree at root. The caller must Close it.
func New(s gitrepo.Store, root string) *Finder {
	return &Finder{Root: root, folders: []string{"."}, scratchDir: s.CacheDir(), Trees: map[string]func(context.Context) (gitrepo.Status, error){}}
}

// Close deletes the finder's scratch repositories.
func (f *Finder) Close() {
	for _, d := range f.GitDirs {
		d.Close()
	}
}

func (f *Finder) cannotRead(path string, why error) {
	if pathErr, ok := errors.AsType[*fs.PathError](why); ok {
		why = fmt.Errorf("%s: %w", filepath.Base(pathErr.Path), pathErr.Err)
	}
	reason, _, _ := strings.Cut(why.Error(), "\n")
	if text := fmt.Sprintf("%s (%s)", path, reason); !slices.Contains(f.Unreadable, text) {
		f.Unreadable = append(f.Unreadable, text)
	}
}

// Find searches the tree, and asks Git about each repository. It fails only if it
// is interrupted: any other failure is listed as unreadable.
func (f *Finder) Find(ctx context.Context) (place.Findings, error) {
	met := &scan{}
	if f.Root != "" {
		met = scanTree(f.Root, f.folders, f.Untouched)
		f.Unreadable = append(f.Unreadable, met.unreadable...)
	}
	f.addClones(met.clones)
	f.addModules()
	f.addPointers(met.pointers)
	f.Statuses = map[string]gitrepo.Status{}
	for _, d := range f.GitDirs {
		f.prepare(d)
	}
	if !f.CommitsOnly {
		f.lookAtFiles(ctx)
		f.addBare(met.bare)
	}
	for _, d := range f.GitDirs {
		var err error
		if d.Lost, err = d.loss(ctx, f.AlsoGoing); err != nil {
			f.cannotRead(d.Name, err)
		}
		if len(d.damaged) > 0 {
			f.cannotRead(d.Name, errors.New("damaged: "+place.FirstFew(d.damaged)))
		}
	}
	return f.findings(), ctx.Err()
}

// prepare finds the Git directories that outlive d. They go by its name, so this
// must wait until addPointers has named each submodule after its working tree.
func (f *Finder) prepare(d *GitDir) {
	d.ScratchDir, d.mode = f.scratchDir, f.mode
	d.Trusted = d.Trusted || f.mode == workspaceFromBox
	d.Safe = append(d.Safe, f.safe...)
	d.Survivors = f.survivorsFor(d)
	// A clone that a box made of its own checkout borrows the user's objects.
	if f.UsersRepository != "" {
		d.Survivors = place.Union(d.Survivors, []string{f.UsersRepository})
	}
}

func (f *Finder) addClones(gitDirs []string) {
	for _, gitDir := range gitDirs {
		d := &GitDir{Name: filepath.Dir(gitDir), Root: f.Root, Path: gitDir}
		// Without objects it can hold no commit, and Git takes its files for those of the tree around.
		if errors.Is(d.open("objects", func(*filetree.Dir) error { return nil }), fs.ErrNotExist) {
			continue
		}
		f.GitDirs = append(f.GitDirs, d)
		f.addTree(d.Name, d, ".")
	}
}

// addModules adds the submodules of every Git directory, checked out or not.
func (f *Finder) addModules() {
	known := map[string]bool{}
	for _, d := range f.GitDirs {
		known[d.dir()] = true
	}
	for i := 0; i < len(f.GitDirs); i++ {
		outer := f.GitDirs[i]
		paths, err := outer.modules()
		if err != nil {
			f.cannotRead(outer.Name, err)
		}
		for _, path := range paths {
			_, name, _ := strings.Cut("/"+path, "/modules/")
			d := &GitDir{Name: filepath.Join(outer.Name, name), Root: outer.Root, Path: filepath.Join(outer.Path, path)}
			if known[d.dir()] {
				continue
			}
			for _, survivor := range f.survivorsFor(outer) {
				if filetree.Exists(filepath.Join(survivor, path, "HEAD")) {
					d.Survivors = append(d.Survivors, filepath.Join(survivor, path))
				}
			}
			f.GitDirs = append(f.GitDirs, d)
		}
	}
}

func (f *Finder) survivorsFor(d *GitDir) []string {
	if f.SurvivorsOf == nil || d.IsTop {
		return d.Survivors
	}
	return slices.Concat(d.Survivors, f.SurvivorsOf(d.Name))
}

// A treeGitDir is where a working tree's HEAD and index lie: in a GitDir, or in a folder below one.
type treeGitDir struct {
	*GitDir
	below string
}

// addPointers finds the Git directory of each submodule and linked worktree.
func (f *Finder) addPointers(pointers map[string]string) {
	admins := map[string]treeGitDir{}
	for _, d := range f.GitDirs {
		admins[d.dir()] = treeGitDir{d, "."}
		linked, _ := d.Linked() // a failure is named with its commits
		for _, below := range linked {
			admins[filepath.Join(d.dir(), below)] = treeGitDir{d, below}
		}
	}
	for _, tree := range slices.Sorted(maps.Keys(pointers)) {
		if f.Trees[tree] != nil {
			continue
		}
		target := state.RealPathOrSame(f.pathFrom(filepath.Join(f.Root, tree), pointers[tree]))
		admin, found := admins[target]
		if !found && f.UsersRepository != "" && f.addUsersWorktree(tree) {
			continue
		}
		if !found {
			admin, found = matchFromBox(admins, pointers[tree])
		}
		if !found {
			if !f.CommitsOnly {
				f.cannotRead(tree, errors.New("its Git directory is gone"))
			}
			continue
		}
		if admin.below == "." && strings.Contains(admin.Path, "modules/") {
			admin.Name = tree
		}
		f.addTree(tree, admin.GitDir, admin.below)
		delete(admins, filepath.Join(admin.dir(), admin.below))
	}
	if f.mode != placeFromHost {
		f.nameTreesOutside(admins)
	}
}

// pathFrom says where a path leads that Git wrote in dir.
func (f *Finder) pathFrom(dir, path string) string {
	if f.mode != placeFromHost && filepath.IsAbs(path) {
		return filepath.Join(f.Root, filepath.Clean(path))
	}
	return state.PathFrom(dir, path)
}

// matchFromBox finds a Git directory by a path that a box wrote. Mounts give such
// a path another beginning than it has on the host, so only the endings are
// compared. A wrong match would only make more files look changed.
func matchFromBox(admins map[string]treeGitDir, target string) (treeGitDir, bool) {
	ending := endingOf(target)
	for _, dir := range slices.Sorted(maps.Keys(admins)) {
		if ending != "" && endingOf(dir) == ending {
			return admins[dir], true
		}
	}
	return treeGitDir{}, false
}

// endingOf is the part of a path below the last Git directory on its way.
func endingOf(path string) string {
	path = strings.ReplaceAll("/"+path, "/"+gitrepo.BoxGitName+"/", "/.git/")
	if at := strings.LastIndex(path, "/.git/"); at >= 0 {
		return path[at+len("/.git/"):]
	}
	return ""
}

// addUsersWorktree adds a linked worktree that the user added to their own
// repository. The branches there stay, but its own HEAD and files would go.
func (f *Finder) addUsersWorktree(tree string) bool {
	l, err := gitrepo.Locate(filepath.Join(f.Root, tree))
	if err != nil || l.Common != f.UsersRepository || !l.Registered() {
		return false
	}
	common := &GitDir{Root: l.Common, Path: ".", Trusted: true}
	below := filepath.Join("worktrees", filepath.Base(l.GitDir))
	f.Trees[tree] = func(ctx context.Context) (gitrepo.Status, error) {
		defer common.Close()
		return common.status(ctx, below, l.Tree)
	}
	f.GitDirs = append(f.GitDirs, &GitDir{Name: tree, Root: l.GitDir, Path: ".", Trusted: true, Survivors: []string{l.Common}})
	f.AlsoGoing = append(f.AlsoGoing, l.GitDir)
	return true
}

// nameTreesOutside names the linked worktrees whose files were not searched.
func (f *Finder) nameTreesOutside(unmatched map[string]treeGitDir) {
	for _, dir := range slices.Sorted(maps.Keys(unmatched)) {
		admin := unmatched[dir]
		if admin.below == "." {
			continue
		}
		dotGit, _ := admin.read(admin.below + "/gitdir")
		tree, _ := filepath.Rel(f.Root, filepath.Dir(f.pathFrom(dir, dotGit)))
		if !slices.ContainsFunc(f.folders, func(folder string) bool { return state.Within(tree, folder) }) {
			f.cannotRead(tree, errors.New("a linked worktree beyond the folders that were searched"))
		}
	}
}

func (f *Finder) addTree(path string, d *GitDir, below string) {
	if f.Trees[path] != nil {
		return
	}
	tree := filepath.Join(f.Root, path)
	f.Trees[path] = func(ctx context.Context) (gitrepo.Status, error) {
		if f.mode != workspaceFromBox {
			return d.status(ctx, below, tree)
		}
		// Here its filters may run, and they decide whether a file has changed.
		view, err := d.Objects(ctx)
		if err != nil {
			return gitrepo.Status{}, err
		}
		gitDir := filepath.Join(d.dir(), below)
		g := git.User(tree).WithEnv("GIT_DIR="+gitDir, "GIT_OPTIONAL_LOCKS=0").WithTree(tree).WithConfig("safe.directory=*", "core.fsmonitor=false")
		// Git LFS stores each file that it looks at, and the box may lack it.
		g = g.WithConfig("lfs.storage="+filepath.Join(view.Dir, "lfs"), "filter.lfs.required=false")
		return gitrepo.WholeStatus(ctx, g, tree, filepath.Join(gitDir, "index"), view.HashSize)
	}
}

func (f *Finder) lookAtFiles(ctx context.Context) {
	for _, path := range slices.Sorted(maps.Keys(f.Trees)) {
		current, err := f.Trees[path](ctx)
		if err != nil {
			f.cannotRead(path, err)
			continue
		}
		f.Statuses[path] = current
		f.nameUnreadableFiles(path, current.Files)
	}
}

func (f *Finder) nameUnreadableFiles(tree string, changed []string) {
	_ = filetree.Walk(f.Root, func(root *filetree.Dir) error {
		for _, line := range changed {
			path := filepath.Join(tree, gitrepo.PathIn(line))
			file, err := root.OpenFile(path)
			if err == nil {
				_ = file.Close()
			} else if errors.Is(err, fs.ErrPermission) && !slices.Contains(f.Unreadable, path) {
				f.Unreadable = append(f.Unreadable, path)
			}
		}
		return nil
	})
}

// addBare adds the bare repositories, but for those that a checkout tracks as
// files, such as the fixtures of tests.
func (f *Finder) addBare(paths []string) {
	for _, path := range paths {
		if !f.isTracked(path) {
			d := &GitDir{Name: path, Root: f.Root, Path: path}
			f.prepare(d)
			f.GitDirs = append(f.GitDirs, d)
		}
	}
}

func (f *Finder) isTracked(folder string) bool {
	tree := filepath.Dir(folder)
	for f.Trees[tree] == nil && tree != "." {
		tree = filepath.Dir(tree)
	}
	current, known := f.Statuses[tree]
	covers := func(path string) bool { return state.Within(folder, filepath.Join(tree, path)) }
	untracked := slices.ContainsFunc(current.Files, func(line string) bool { return covers(gitrepo.PathIn(line)) })
	return known && !untracked && !slices.ContainsFunc(current.Ignored, covers)
}

func (f *Finder) findings() place.Findings {
	byPath := map[string]*place.RepositoryWork{}
	at := func(path string) *place.RepositoryWork {
		if byPath[path] == nil {
			byPath[path] = &place.RepositoryWork{Path: path}
		}
		return byPath[path]
	}
	for path, current := range f.Statuses {
		work := at(path)
		work.Branch, work.Files = current.Branch, current.Files
	}
	// A repository and a box's private Git directory for it share a path, and often their work.
	for _, d := range f.GitDirs {
		work, lost := at(d.Name), d.Lost
		var refs []string
		for _, tip := range lost.Tips {
			refs = append(refs, Describe(tip.Label))
		}
		work.Refs = place.Union(work.Refs, refs)
		work.Commits = place.Union(work.Commits, lost.commits)
		work.Stashes = append(work.Stashes, lost.stashes...)
	}
	found := place.Findings{Unreadable: f.Unreadable}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		found.Repositories = append(found.Repositories, *byPath[path])
	}
	return found
}

// Counterparts gives, for a path in a place, the user's own repository at the
// same path in the origin, if there is one.
func Counterparts(ctx context.Context, s gitrepo.Store, origin string) func(path string) []string {
	return func(path string) []string {
		tree := filepath.Join(origin, path)
		if !filetree.Exists(filepath.Join(tree, ".git")) {
			return nil
		}
		r, err := s.FindOwn(ctx, tree)
		if err != nil {
			return nil
		}
		return []string{r.Common}
	}
}
