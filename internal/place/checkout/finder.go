package checkout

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
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// Findings are what a tree holds that exists nowhere else.
type Findings struct {
	// Holdings has one for each repository and linked worktree, with work or not.
	Holdings []Holding `json:"holdings"`
	// Unreadable names what could not be judged, which therefore counts as work.
	Unreadable []string `json:"unreadable"`
}

// A Holding is the work in one repository or linked worktree.
type Holding struct {
	// Path is from the tree's root.
	Path   string `json:"path"`
	Branch string `json:"branch"`
	// Refs says what leads to the commits and stashes that would become unreachable.
	Refs    []string `json:"refs"`
	Commits []string `json:"commits"`
	Stashes []string `json:"stashes"`
	// Files are the uncommitted ones, as git status --short lists them.
	Files []string `json:"files"`
}

// A finder looks for work in all that would go with one tree: a worktree, a
// copy, a box's private Git directory or a workspace.
type finder struct {
	// root is the tree. It is empty if only the holders would go.
	root string
	// folders are the parts of root to search.
	folders []string
	holders []*holder
	// trees are the working trees, by their path from root.
	trees map[string]func(context.Context) (status, error)
	// commitsOnly is for a caller that judges files by other means.
	commitsOnly bool
	// keepersOf names the Git directories that outlive one found at a path.
	keepersOf func(path string) []string
	// doomed are the Git directories of a keeper's linked worktrees that go too.
	doomed []string
	// usersRepository is the Git directory that the tree belongs to, if that stays.
	usersRepository string
	// safe are commits that exist elsewhere, whichever repository has them.
	safe []string
	// inBox lets Git obey the repositories' own settings.
	inBox   bool
	scratch string

	// What was found.
	statuses   map[string]status
	losses     map[*holder]loss
	unreadable []string
}

func (s Store) newFinder(root string) *finder {
	return &finder{root: root, folders: []string{"."}, scratch: filepath.Dir(s.cachePath("", "")), trees: map[string]func(context.Context) (status, error){}}
}

// FindInBox finds the work below some folders, given commits that exist
// elsewhere. Its paths are absolute. Git obeys the settings of the repositories
// there, so it must run inside a box.
func FindInBox(ctx context.Context, folders, safe []string) (Findings, error) {
	f := Store{}.newFinder("/")
	f.inBox, f.safe, f.folders = true, safe, nil
	for _, folder := range folders {
		f.folders = append(f.folders, strings.TrimPrefix(folder, "/"))
	}
	defer f.close()
	found, err := f.find(ctx)
	for i := range found.Holdings {
		found.Holdings[i].Path = "/" + found.Holdings[i].Path
	}
	for i := range found.Unreadable {
		found.Unreadable[i] = "/" + found.Unreadable[i]
	}
	return found, err
}

func (f *finder) close() {
	for _, h := range f.holders {
		h.close()
	}
}

func (f *finder) cannotRead(path string, why error) {
	if pathErr, ok := errors.AsType[*fs.PathError](why); ok {
		why = fmt.Errorf("%s: %w", filepath.Base(pathErr.Path), pathErr.Err)
	}
	reason, _, _ := strings.Cut(why.Error(), "\n")
	if text := fmt.Sprintf("%s (%s)", path, reason); !slices.Contains(f.unreadable, text) {
		f.unreadable = append(f.unreadable, text)
	}
}

// find fails only if it is interrupted. Any other failure is a finding.
func (f *finder) find(ctx context.Context) (Findings, error) {
	met := &scan{}
	if f.root != "" {
		met = scanTree(f.root, f.folders)
		f.unreadable = append(f.unreadable, met.unreadable...)
	}
	f.addClones(met.clones)
	f.addModules()
	f.addPointers(met.pointers)
	f.statuses, f.losses = map[string]status{}, map[*holder]loss{}
	for _, h := range f.holders {
		f.equip(h)
	}
	if !f.commitsOnly {
		f.lookAtFiles(ctx)
		f.addBare(met.bare)
	}
	for _, h := range f.holders {
		lost, err := h.loss(ctx, f.doomed)
		if err != nil {
			f.cannotRead(h.name, err)
		}
		if len(h.damaged) > 0 {
			f.cannotRead(h.name, errors.New("damaged: "+Some(h.damaged)))
		}
		f.losses[h] = lost
	}
	return f.findings(), ctx.Err()
}

// equip tells a holder what it needs to know, once its name is settled.
func (f *finder) equip(h *holder) {
	h.scratch, h.trusted = f.scratch, h.trusted || f.inBox
	h.safe = append(h.safe, f.safe...)
	h.keepers = f.keepersFor(h)
	// A clone that a box made of its own checkout borrows the user's objects.
	if f.usersRepository != "" {
		h.keepers = union(h.keepers, []string{f.usersRepository})
	}
}

func (f *finder) addClones(gitDirs []string) {
	for _, gitDir := range gitDirs {
		h := &holder{name: filepath.Dir(gitDir), root: f.root, path: gitDir}
		// Without objects it can hold no commit, and Git takes its files for those of the tree around.
		if errors.Is(h.open("objects", func(*filetree.Dir) error { return nil }), fs.ErrNotExist) {
			continue
		}
		f.holders = append(f.holders, h)
		f.addTree(h.name, h, ".")
	}
}

// addModules adds the submodules of every holder, checked out or not.
func (f *finder) addModules() {
	known := map[string]bool{}
	for _, h := range f.holders {
		known[h.dir()] = true
	}
	for i := 0; i < len(f.holders); i++ {
		outer := f.holders[i]
		paths, err := outer.modules()
		if err != nil {
			f.cannotRead(outer.name, err)
		}
		for _, path := range paths {
			_, name, _ := strings.Cut("/"+path, "/modules/")
			h := &holder{name: filepath.Join(outer.name, name), root: outer.root, path: filepath.Join(outer.path, path)}
			if known[h.dir()] {
				continue
			}
			for _, keeper := range f.keepersFor(outer) {
				if exists(filepath.Join(keeper, path, "HEAD")) {
					h.keepers = append(h.keepers, filepath.Join(keeper, path))
				}
			}
			f.holders = append(f.holders, h)
		}
	}
}

func (f *finder) keepersFor(h *holder) []string {
	if f.keepersOf == nil || h.isTop {
		return h.keepers
	}
	return slices.Concat(h.keepers, f.keepersOf(h.name))
}

// A treeAdmin is where a working tree's HEAD and index lie: in a holder, or below it.
type treeAdmin struct {
	*holder
	below string
}

// addPointers finds the Git directory of each submodule and linked worktree.
func (f *finder) addPointers(pointers map[string]string) {
	admins := map[string]treeAdmin{}
	for _, h := range f.holders {
		admins[h.dir()] = treeAdmin{h, "."}
		linked, _ := h.linked() // a failure is named with its commits
		for _, below := range linked {
			admins[filepath.Join(h.dir(), below)] = treeAdmin{h, below}
		}
	}
	for _, tree := range slices.Sorted(maps.Keys(pointers)) {
		if f.trees[tree] != nil {
			continue
		}
		target := resolve(from(filepath.Join(f.root, tree), pointers[tree]))
		admin, found := admins[target]
		if !found && f.addUsersWorktree(tree) {
			continue
		}
		if !found {
			admin, found = matchFromBox(admins, pointers[tree])
		}
		if !found {
			if !f.commitsOnly {
				f.cannotRead(tree, errors.New("its Git directory is gone"))
			}
			continue
		}
		if admin.below == "." && strings.Contains(admin.path, "modules/") {
			admin.name = tree
		}
		f.addTree(tree, admin.holder, admin.below)
		delete(admins, filepath.Join(admin.dir(), admin.below))
	}
	if f.inBox {
		f.nameTreesOutside(admins)
	}
}

// matchFromBox finds a Git directory by a path that a box wrote, which begins
// otherwise here. A wrong match would only make more files look changed.
func matchFromBox(admins map[string]treeAdmin, target string) (treeAdmin, bool) {
	ending := endingOf(target)
	for _, dir := range slices.Sorted(maps.Keys(admins)) {
		if ending != "" && endingOf(dir) == ending {
			return admins[dir], true
		}
	}
	return treeAdmin{}, false
}

// endingOf is the part of a path below the last Git directory on its way.
func endingOf(path string) string {
	path = strings.ReplaceAll("/"+path, "/"+boxGitName+"/", "/.git/")
	if at := strings.LastIndex(path, "/.git/"); at >= 0 {
		return path[at+len("/.git/"):]
	}
	return ""
}

// addUsersWorktree adds a linked worktree that the user added to their own
// repository. The branches there stay, but its own HEAD and files would go.
func (f *finder) addUsersWorktree(tree string) bool {
	l, err := locate(filepath.Join(f.root, tree))
	if err != nil || l.Common != f.usersRepository || !l.registered() {
		return false
	}
	common := &holder{root: l.Common, path: ".", trusted: true}
	below := filepath.Join("worktrees", filepath.Base(l.GitDir))
	f.trees[tree] = func(ctx context.Context) (status, error) {
		defer common.close()
		return common.status(ctx, below, l.Tree)
	}
	f.holders = append(f.holders, &holder{name: tree, root: l.GitDir, path: ".", trusted: true, keepers: []string{l.Common}})
	f.doomed = append(f.doomed, l.GitDir)
	return true
}

// nameTreesOutside names the linked worktrees whose files were not searched.
func (f *finder) nameTreesOutside(unmatched map[string]treeAdmin) {
	for _, dir := range slices.Sorted(maps.Keys(unmatched)) {
		admin := unmatched[dir]
		if admin.below == "." {
			continue
		}
		dotGit, _ := admin.read(admin.below + "/gitdir")
		tree := strings.TrimPrefix(filepath.Dir(from(dir, dotGit)), "/")
		if !slices.ContainsFunc(f.folders, func(folder string) bool { return state.Within(tree, folder) }) {
			f.cannotRead(tree, errors.New("a linked worktree beyond the folders that were searched"))
		}
	}
}

func (f *finder) addTree(path string, h *holder, below string) {
	if f.trees[path] != nil {
		return
	}
	tree := filepath.Join(f.root, path)
	f.trees[path] = func(ctx context.Context) (status, error) {
		if !f.inBox {
			return h.status(ctx, below, tree)
		}
		// Here its filters may run, and they decide whether a file has changed.
		view, err := h.objects(ctx)
		if err != nil {
			return status{}, err
		}
		gitDir := filepath.Join(h.dir(), below)
		g := git.User(tree).WithEnv("GIT_DIR=" + gitDir).WithTree(tree)
		return wholeStatus(ctx, g, tree, filepath.Join(gitDir, "index"), view.hashSize)
	}
}

func (f *finder) lookAtFiles(ctx context.Context) {
	for _, path := range slices.Sorted(maps.Keys(f.trees)) {
		current, err := f.trees[path](ctx)
		if err != nil {
			f.cannotRead(path, err)
			continue
		}
		f.statuses[path] = current
		f.nameUnreadableFiles(path, current.Files)
	}
}

func (f *finder) nameUnreadableFiles(tree string, changed []string) {
	_ = filetree.Walk(f.root, func(root *filetree.Dir) error {
		for _, line := range changed {
			path := filepath.Join(tree, pathIn(line))
			file, err := root.OpenFile(path)
			if err == nil {
				_ = file.Close()
			} else if errors.Is(err, fs.ErrPermission) && !slices.Contains(f.unreadable, path) {
				f.unreadable = append(f.unreadable, path)
			}
		}
		return nil
	})
}

// addBare adds the bare repositories, but for those that a checkout tracks as
// files, such as the fixtures of tests.
func (f *finder) addBare(paths []string) {
	for _, path := range paths {
		if !f.isTracked(path) {
			h := &holder{name: path, root: f.root, path: path}
			f.equip(h)
			f.holders = append(f.holders, h)
		}
	}
}

func (f *finder) isTracked(folder string) bool {
	tree := filepath.Dir(folder)
	for f.trees[tree] == nil && tree != "." {
		tree = filepath.Dir(tree)
	}
	current, known := f.statuses[tree]
	covers := func(path string) bool { return state.Within(folder, filepath.Join(tree, path)) }
	untracked := slices.ContainsFunc(current.Files, func(line string) bool { return covers(pathIn(line)) })
	return known && !untracked && !slices.ContainsFunc(current.Ignored, covers)
}

func (f *finder) findings() Findings {
	byPath := map[string]*Holding{}
	at := func(path string) *Holding {
		if byPath[path] == nil {
			byPath[path] = &Holding{Path: path}
		}
		return byPath[path]
	}
	for path, current := range f.statuses {
		holding := at(path)
		holding.Branch, holding.Files = current.Branch, current.Files
	}
	// A repository and a box's private Git directory for it share a path, and often their work.
	for _, h := range f.holders {
		holding, lost := at(h.name), f.losses[h]
		var refs []string
		for _, tip := range lost.tips {
			refs = append(refs, describe(tip.label))
		}
		holding.Refs = union(holding.Refs, refs)
		holding.Commits = union(holding.Commits, lost.commits)
		holding.Stashes = append(holding.Stashes, lost.stashes...)
	}
	found := Findings{Unreadable: f.unreadable}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		found.Holdings = append(found.Holdings, *byPath[path])
	}
	return found
}

// union keeps the order of both lists, and each item once.
func union[T comparable](first, second []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Concat(first, second), func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
