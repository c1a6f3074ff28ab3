package finder

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// A GitDir is a Git directory that would go with a place.
type GitDir struct {
	// Name is the folder that people know it by, from the place's root.
	Name string
	// The directory is Path below Root, and is reached without following a link.
	Root, Path string
	// Trusted says that Git may follow what it finds among the objects.
	Trusted bool
	// Survivors are Git directories that stay, or that are judged on their own.
	Survivors []string
	// Given are tips that were copied from a survivor, and so are no work of this
	// directory's. GivenRefs has more of them, in the format of a packed-refs file.
	Given     []Tip
	GivenRefs string
	// Safe are further commits that exist elsewhere.
	Safe []string
	// IsTop marks a Git directory that stands for the user's repository. There,
	// having pushed a commit somewhere does not make it the user's.
	IsTop bool
	// IsLanded excuses a tip whose commits would go, but whose changes would not.
	IsLanded func(ctx context.Context, g git.Repo, tip Tip) (bool, error)

	// Lost is filled in by Find.
	Lost loss
	// damaged names the refs that were found to lead nowhere. The others still count.
	damaged []string

	mode        mode
	ScratchDir  string // for its scratch repository
	scratchRepo *gitrepo.Scratch
}

func (d *GitDir) dir() string { return filepath.Join(d.Root, d.Path) }

func (d *GitDir) open(below string, do func(*filetree.Dir) error) error {
	return filetree.WalkBelow(d.Root, filepath.Join(d.Path, below), do)
}

func (d *GitDir) read(name string) (text string, err error) {
	err = d.open(".", func(dir *filetree.Dir) error {
		text, err = readIfThere(dir, name)
		return err
	})
	return text, err
}

// Objects returns a scratch repository that reads the objects of this Git
// directory and of its survivors. It is made at first use.
func (d *GitDir) Objects(ctx context.Context) (gitrepo.Scratch, error) {
	if d.scratchRepo != nil {
		return *d.scratchRepo, nil
	}
	config, err := d.read("config")
	if err != nil {
		return gitrepo.Scratch{}, err
	}
	if config == "" && len(d.Survivors) > 0 {
		config = filetree.ReadText(filepath.Join(d.Survivors[0], "config")) // a linked worktree has none of its own
	}
	hashSize, scratch := 20, d.ScratchDir
	if strings.Contains(strings.ReplaceAll(strings.ToLower(config), `"`, ""), "objectformat = sha256") {
		hashSize = 32
	}
	if d.Trusted {
		scratch = os.TempDir() // nothing is linked, so any filesystem will do
	}
	view, err := gitrepo.NewScratch(scratch, hashSize, d.Survivors...)
	if err != nil {
		return view, err
	}
	if err := d.fill(ctx, view); err != nil {
		view.Close()
		return view, err
	}
	d.scratchRepo = &view
	return view, nil
}

func (d *GitDir) fill(ctx context.Context, view gitrepo.Scratch) error {
	if d.Trusted {
		return view.Borrow(d.dir())
	}
	shallow, err := d.read("shallow")
	if err != nil {
		return err
	}
	if err := view.Add("shallow", git.Lines(git.ObjectIDsIn(shallow))); err != nil {
		return err
	}
	return d.open(".", func(dir *filetree.Dir) error {
		if d.mode == workspaceFromHost {
			return gitrepo.SymlinkObjects(d.Root, dir, filepath.Join(view.Dir, "objects"))
		}
		return gitrepo.LinkObjects(ctx, dir, filepath.Join(view.Dir, "objects"))
	})
}

func (d *GitDir) Close() {
	if d.scratchRepo != nil {
		d.scratchRepo.Close()
		d.scratchRepo = nil
	}
}

// Linked lists the Git directories of its linked worktrees, by their paths below it.
func (d *GitDir) Linked() (paths []string, err error) {
	err = d.open(".", func(dir *filetree.Dir) error {
		paths, err = filetree.Subfolders(dir, "worktrees")
		return err
	})
	// One without a HEAD is still being registered, and holds nothing yet.
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Lstat(filepath.Join(d.dir(), path, "HEAD"))
		return filetree.Absent(err)
	}), err
}

func (d *GitDir) refFolder(ctx context.Context, below string) (folder refFolder, err error) {
	err = d.open(below, func(dir *filetree.Dir) error {
		folder, err = readRefFolder(ctx, dir, func() (gitrepo.Scratch, error) { return d.Objects(ctx) })
		return err
	})
	return folder, err
}

// Tips lists its refs, stashes and detached HEADs, with those of every linked
// worktree whose Git directory is not in except.
func (d *GitDir) Tips(ctx context.Context, except []string) ([]Tip, error) {
	linked, err := d.Linked()
	if err != nil {
		return nil, err
	}
	var all []Tip
	for _, below := range append([]string{"."}, linked...) {
		if slices.Contains(except, filepath.Join(d.dir(), below)) {
			continue
		}
		folder, err := d.refFolder(ctx, below)
		if err != nil {
			return nil, err
		}
		for _, name := range folder.damaged {
			d.damaged = append(d.damaged, filepath.Join(below, name))
		}
		if folder.packed == strings.TrimSpace(d.GivenRefs) {
			folder.packed = ""
		}
		all = append(all, folder.tips()...)
	}
	return all, nil
}

// A loss is what a Git directory alone has.
type loss struct {
	Tips []Tip
	// commits has each as "ID subject", newest first, without those of stashes.
	commits []string
	stashes []string
}

// loss asks Git which commits would become unreachable without this Git directory
// and those in alsoGoing. It starts no Git as long as a survivor has every tip too.
func (d *GitDir) loss(ctx context.Context, alsoGoing []string) (loss, error) {
	tips, err := d.Tips(ctx, nil)
	if err != nil {
		return loss{}, err
	}
	if tips = d.WithoutGiven(tips); len(tips) == 0 {
		return loss{}, nil
	}
	tips, safe, err := d.withoutFetched(tips)
	if err != nil {
		return loss{}, err
	}
	safe = append(safe, d.Safe...)
	if tips = tipsNotAt(tips, safe); len(tips) == 0 {
		return loss{}, nil
	}
	for _, gitDir := range d.Survivors {
		survivor := &GitDir{Root: gitDir, Path: ".", Trusted: true}
		kept, _ := survivor.Tips(ctx, alsoGoing) // what cannot be read keeps nothing
		survivor.Close()
		safe = append(safe, ObjectsOf(kept)...)
	}
	if tips = tipsNotAt(tips, safe); len(tips) == 0 {
		return loss{}, nil
	}
	view, err := d.Objects(ctx)
	if err != nil {
		return loss{}, err
	}
	return d.lossAmong(ctx, view.Repo, tips, safe)
}

func tipsNotAt(tips []Tip, objects []string) []Tip {
	known := map[string]bool{}
	for _, id := range objects {
		known[id] = true
	}
	return slices.DeleteFunc(tips, func(tip Tip) bool { return known[tip.Commit] })
}

// WithoutGiven leaves out the tips that a survivor is known to have.
func (d *GitDir) WithoutGiven(tips []Tip) []Tip {
	tips = slices.DeleteFunc(tips, func(tip Tip) bool { return slices.Contains(d.Given, tip) })
	if len(tips) == 0 {
		return nil
	}
	given := map[Tip]bool{}
	for _, tip := range (refFolder{packed: d.GivenRefs}).tips() {
		given[tip] = true
	}
	return slices.DeleteFunc(tips, func(tip Tip) bool { return given[tip] })
}

// withoutFetched sets apart what a remote has: the tips that track one, and the
// commits at which a shallow clone was cut off.
func (d *GitDir) withoutFetched(tips []Tip) (own []Tip, safe []string, err error) {
	config, err := d.read("config")
	if err != nil {
		return nil, nil, err
	}
	shallow, err := d.read("shallow")
	if err != nil {
		return nil, nil, err
	}
	safe = git.ObjectIDsIn(shallow)
	for _, tip := range tips {
		if !tracksRemote(config, tip.Label) {
			own = append(own, tip)
		} else if !d.IsTop {
			safe = append(safe, tip.Commit)
		}
	}
	return own, safe, nil
}

// tracksRemote reports whether a label is that of a branch on a remote in the
// config. The name of a remote may have slashes too.
func tracksRemote(config, label string) bool {
	name, tracks := strings.CutPrefix(strings.TrimPrefix(label, "prefetch/"), "remotes/")
	for tracks && name != "." && name != "/" {
		name = filepath.Dir(name)
		if strings.Contains(config, `[remote "`+name+`"]`) {
			return true
		}
	}
	return false
}

func (d *GitDir) lossAmong(ctx context.Context, g git.Repo, tips []Tip, safe []string) (loss, error) {
	var lost loss
	tips, commits, err := d.peel(ctx, g, tips)
	if err != nil {
		return lost, err
	}
	order, subjects, err := unreachable(ctx, g, commits, safe)
	if err != nil {
		return lost, err
	}
	var named []string
	for i, tip := range tips {
		subject, isLost := subjects[commits[i]]
		// A tag may name a file or tree that no commit has.
		isLost = isLost || commits[i] == ""
		if isLost && commits[i] != "" && tip.Label != stashLabel && d.IsLanded != nil {
			landed, err := d.IsLanded(ctx, g, Tip{tip.Label, commits[i]})
			if err != nil {
				return lost, err
			}
			isLost = !landed
		}
		if !isLost {
			continue
		}
		lost.Tips = append(lost.Tips, tip)
		if tip.Label == stashLabel {
			lost.stashes = append(lost.stashes, subject)
		} else {
			named = append(named, commits[i])
		}
	}
	if len(lost.stashes) > 0 || len(lost.Tips) < len(tips) {
		order, subjects, err = unreachable(ctx, g, named, safe)
	}
	for _, id := range order {
		lost.commits = append(lost.commits, id[:7]+" "+subjects[id])
	}
	return lost, err
}

// peel gives the tips whose objects exist, and the commit of each, or nothing for
// a tip of another kind.
func (d *GitDir) peel(ctx context.Context, g git.Repo, tips []Tip) (present []Tip, commits []string, err error) {
	request := strings.ReplaceAll(git.Lines(ObjectsOf(tips)), "\n", "^{}\n")
	output, err := g.Feed(ctx, request, "cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)")
	if err != nil {
		return nil, nil, err
	}
	answers := strings.Split(output, "\n")
	if len(answers) != len(tips) {
		return nil, nil, errors.New("git cat-file left out some of its answers")
	}
	for i, answer := range answers {
		id, kind, _ := strings.Cut(answer, " ")
		if kind == "missing" {
			d.damaged = append(d.damaged, tips[i].Label)
			continue
		}
		if kind != "commit" {
			id = ""
		}
		present, commits = append(present, tips[i]), append(commits, id)
	}
	return present, commits, nil
}

// unreachable lists what the commits lead to and the safe ones do not. Empty
// commits are passed over, and safe ones need not be present.
func unreachable(ctx context.Context, g git.Repo, commits, safe []string) (order []string, subjects map[string]string, err error) {
	commits = slices.DeleteFunc(slices.Clone(commits), func(id string) bool { return id == "" })
	if len(commits) == 0 {
		return nil, nil, nil
	}
	listing, err := g.RevList(ctx, git.Revisions{Wanted: commits, Except: safe}, "--ignore-missing", "--pretty=oneline")
	subjects = map[string]string{}
	for _, line := range listing {
		id, subject, _ := strings.Cut(line, " ")
		if git.IsObjectID(id) {
			order = append(order, id)
			subjects[id] = subject
		}
	}
	return order, subjects, err
}

// modules lists the Git directories of its submodules, by their paths below it.
// It does not descend to the submodules of those.
func (d *GitDir) modules() ([]string, error) {
	pending, err := d.Linked()
	if err != nil {
		return nil, err
	}
	for i := range pending {
		pending[i] += "/modules"
	}
	pending = append(pending, "modules")
	var found []string
	err = d.open(".", func(dir *filetree.Dir) error {
		// A submodule's name may have slashes.
		for ; len(pending) > 0; pending = pending[1:] {
			if filetree.Has(dir, pending[0]+"/HEAD") {
				found = append(found, pending[0])
				continue
			}
			below, err := filetree.Subfolders(dir, pending[0])
			if err != nil {
				return err
			}
			pending = append(pending, below...)
		}
		return nil
	})
	return found, err
}

// status runs git status on one of its working trees, whose HEAD and index lie
// at below. No filter runs, so a filtered file that was touched counts as changed,
// unless the filter is Git LFS.
func (d *GitDir) status(ctx context.Context, below, tree string) (gitrepo.Status, error) {
	head, branch, err := d.headAt(ctx, below)
	if err != nil {
		return gitrepo.Status{}, err
	}
	objectStore, err := d.Objects(ctx)
	if err != nil {
		return gitrepo.Status{}, err
	}
	view, err := objectStore.Child()
	if err != nil {
		return gitrepo.Status{}, err
	}
	defer view.Close()
	exclude, err := d.read("info/exclude")
	if err != nil {
		return gitrepo.Status{}, err
	}
	if err := view.Add("info/exclude", exclude); err != nil {
		return gitrepo.Status{}, err
	}
	if err := view.Add(git.Heads+"none", head); err != nil {
		return gitrepo.Status{}, err
	}
	if err := d.open(below, view.CopyIndex); err != nil {
		return gitrepo.Status{}, err
	}
	g := view.WithTree(tree)
	if d.mode == workspaceFromHost {
		g = g.WithConfig("core.excludesFile=" + os.DevNull) // a workspace does not have the user's
	}
	current, err := gitrepo.WholeStatus(ctx, g, tree, filepath.Join(view.Dir, "index"), view.HashSize)
	current.Branch = branch
	current.Files = withoutIntactLargeFiles(ctx, view, tree, current.Files)
	return current, err
}

// headAt gives the commit and branch that are checked out. Either may be empty.
func (d *GitDir) headAt(ctx context.Context, below string) (commit, branch string, err error) {
	own, err := d.refFolder(ctx, below)
	ref, onBranch := strings.CutPrefix(own.head, git.Symbolic)
	if err != nil || !onBranch {
		return own.head, "", err
	}
	common, err := d.refFolder(ctx, ".")
	return common.refs()[ref], git.ShortName(ref), err
}
