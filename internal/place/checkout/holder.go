package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
)

// A holder is a Git directory that would go with a place.
type holder struct {
	// name is the folder that people know it by, from the place's root.
	name string
	// The directory is path below root, and is reached without following a link.
	root, path string
	// trusted says that Git may follow what it finds among the objects.
	trusted bool
	// keepers are Git directories that stay, or that are judged on their own.
	keepers []string
	// given are tips that a keeper is known to have, and givenRefs more of them as packed text.
	given     []sideTip
	givenRefs string
	// safe are further commits that exist elsewhere.
	safe []string
	// isTop marks a Git directory that stands for the user's repository. There,
	// having pushed a commit somewhere does not make it the user's.
	isTop bool
	// isLanded excuses a tip whose commits would go, but whose changes would not.
	isLanded func(ctx context.Context, g git.Repo, tip sideTip) (bool, error)

	// damaged names the refs that were found to lead nowhere. The others still count.
	damaged []string

	scratch string // for its stand-in
	view    *standIn
}

func (h *holder) dir() string { return filepath.Join(h.root, h.path) }

func (h *holder) open(below string, do func(*filetree.Dir) error) error {
	return filetree.Walk(h.root, func(root *filetree.Dir) error {
		dir, err := root.Sub(filepath.Join(h.path, below))
		if err != nil {
			return err
		}
		defer dir.Close()
		return do(dir)
	})
}

func (h *holder) read(name string) (text string, err error) {
	err = h.open(".", func(dir *filetree.Dir) error {
		text, err = readIfThere(dir, name)
		return err
	})
	return text, err
}

// objects returns a stand-in with its objects and its keepers', made at first use.
func (h *holder) objects(ctx context.Context) (standIn, error) {
	if h.view != nil {
		return *h.view, nil
	}
	config, err := h.read("config")
	if err != nil {
		return standIn{}, err
	}
	if config == "" && len(h.keepers) > 0 {
		config = readLine(filepath.Join(h.keepers[0], "config")) // a linked worktree has none of its own
	}
	hashSize, scratch := 20, h.scratch
	if strings.Contains(strings.ReplaceAll(strings.ToLower(config), `"`, ""), "objectformat = sha256") {
		hashSize = 32
	}
	if h.trusted {
		scratch = os.TempDir() // nothing is linked, so any filesystem will do
	}
	view, err := newStandIn(scratch, hashSize)
	if err != nil {
		return view, err
	}
	if err := h.fill(ctx, view); err != nil {
		view.close()
		return view, err
	}
	h.view = &view
	return view, nil
}

func (h *holder) fill(ctx context.Context, view standIn) error {
	for _, keeper := range h.keepers {
		if err := view.borrow(keeper); err != nil {
			return err
		}
	}
	if h.trusted {
		return view.borrow(h.dir())
	}
	shallow, err := h.read("shallow")
	if err != nil {
		return err
	}
	if err := view.cutOff(objectIDsIn(shallow)); err != nil {
		return err
	}
	return h.open(".", func(dir *filetree.Dir) error { return view.link(ctx, dir) })
}

func (h *holder) close() {
	if h.view != nil {
		h.view.close()
		h.view = nil
	}
}

// linked lists the Git directories of its linked worktrees, from its own.
func (h *holder) linked() (paths []string, err error) {
	err = h.open(".", func(dir *filetree.Dir) error {
		paths, err = subfolders(dir, "worktrees")
		return err
	})
	// Git has only begun one that has no HEAD.
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Lstat(filepath.Join(h.dir(), path, "HEAD"))
		return filetree.Absent(err)
	}), err
}

func (h *holder) refFolder(ctx context.Context, below string) (folder refFolder, err error) {
	err = h.open(below, func(dir *filetree.Dir) error {
		folder, err = readRefFolder(ctx, dir, func() (standIn, error) { return h.objects(ctx) })
		return err
	})
	return folder, err
}

// tips lists all that it names, in every linked worktree but those at except.
func (h *holder) tips(ctx context.Context, except []string) ([]sideTip, error) {
	linked, err := h.linked()
	if err != nil {
		return nil, err
	}
	var all []sideTip
	for _, below := range append([]string{"."}, linked...) {
		if slices.Contains(except, filepath.Join(h.dir(), below)) {
			continue
		}
		folder, err := h.refFolder(ctx, below)
		if err != nil {
			return nil, err
		}
		for _, name := range folder.damaged {
			h.damaged = append(h.damaged, filepath.Join(below, name))
		}
		if folder.packed == strings.TrimSpace(h.givenRefs) {
			folder.packed = ""
		}
		all = append(all, folder.tips()...)
	}
	return all, nil
}

// A loss is what a holder alone has.
type loss struct {
	tips []sideTip
	// commits has each as "ID subject", newest first, without those of stashes.
	commits []string
	stashes []string
}

// loss asks Git which commits would become unreachable without the holder and
// the Git directories at doomed. It starts no Git while every tip
// is also a keeper's.
func (h *holder) loss(ctx context.Context, doomed []string) (loss, error) {
	tips, err := h.tips(ctx, nil)
	if err != nil {
		return loss{}, err
	}
	if tips = h.withoutGiven(tips); len(tips) == 0 {
		return loss{}, nil
	}
	tips, safe, err := h.withoutFetched(tips)
	if err != nil {
		return loss{}, err
	}
	safe = append(safe, h.safe...)
	if tips = tipsNotAt(tips, safe); len(tips) == 0 {
		return loss{}, nil
	}
	for _, gitDir := range h.keepers {
		keeper := &holder{root: gitDir, path: ".", trusted: true}
		kept, _ := keeper.tips(ctx, doomed) // what cannot be read keeps nothing
		keeper.close()
		safe = append(safe, objectsOf(kept)...)
	}
	if tips = tipsNotAt(tips, safe); len(tips) == 0 {
		return loss{}, nil
	}
	view, err := h.objects(ctx)
	if err != nil {
		return loss{}, err
	}
	return h.lossAmong(ctx, view.Repo, tips, safe)
}

func tipsNotAt(tips []sideTip, objects []string) []sideTip {
	known := map[string]bool{}
	for _, id := range objects {
		known[id] = true
	}
	return slices.DeleteFunc(tips, func(tip sideTip) bool { return known[tip.commit] })
}

func (h *holder) withoutGiven(tips []sideTip) []sideTip {
	tips = slices.DeleteFunc(tips, func(tip sideTip) bool { return slices.Contains(h.given, tip) })
	if len(tips) == 0 {
		return nil
	}
	given := map[sideTip]bool{}
	for _, tip := range (refFolder{packed: h.givenRefs}).tips() {
		given[tip] = true
	}
	return slices.DeleteFunc(tips, func(tip sideTip) bool { return given[tip] })
}

// withoutFetched sets apart what a remote has: the tips that track one, and the
// commits at which a shallow clone was cut off.
func (h *holder) withoutFetched(tips []sideTip) (own []sideTip, safe []string, err error) {
	config, err := h.read("config")
	if err != nil {
		return nil, nil, err
	}
	shallow, err := h.read("shallow")
	if err != nil {
		return nil, nil, err
	}
	safe = objectIDsIn(shallow)
	for _, tip := range tips {
		if !tracksRemote(config, tip.label) {
			own = append(own, tip)
		} else if !h.isTop {
			safe = append(safe, tip.commit)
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

func (h *holder) lossAmong(ctx context.Context, g git.Repo, tips []sideTip, safe []string) (loss, error) {
	var lost loss
	tips, commits, err := h.peel(ctx, g, tips)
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
		if isLost && commits[i] != "" && tip.label != stashLabel && h.isLanded != nil {
			landed, err := h.isLanded(ctx, g, sideTip{tip.label, commits[i]})
			if err != nil {
				return lost, err
			}
			isLost = !landed
		}
		if !isLost {
			continue
		}
		lost.tips = append(lost.tips, tip)
		if tip.label == stashLabel {
			lost.stashes = append(lost.stashes, subject)
		} else {
			named = append(named, commits[i])
		}
	}
	if len(lost.stashes) > 0 || len(lost.tips) < len(tips) {
		order, subjects, err = unreachable(ctx, g, named, safe)
	}
	for _, id := range order {
		lost.commits = append(lost.commits, id[:7]+" "+subjects[id])
	}
	return lost, err
}

// peel gives the tips whose objects exist, and the commit of each, or nothing for
// a tip of another kind.
func (h *holder) peel(ctx context.Context, g git.Repo, tips []sideTip) (present []sideTip, commits []string, err error) {
	var request strings.Builder
	for _, tip := range tips {
		request.WriteString(tip.commit + "^{}\n")
	}
	output, err := g.Output(ctx, strings.NewReader(request.String()), "cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)")
	if err != nil {
		return nil, nil, err
	}
	answers := strings.Split(strings.TrimSpace(string(output)), "\n")
	if len(answers) != len(tips) {
		return nil, nil, errors.New("git cat-file left out some of its answers")
	}
	for i, answer := range answers {
		id, kind, _ := strings.Cut(answer, " ")
		if kind == "missing" {
			h.damaged = append(h.damaged, tips[i].label)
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
	request := strings.NewReader(lines(commits, "") + lines(safe, "^"))
	output, err := g.Output(ctx, request, "rev-list", "--ignore-missing", "--pretty=oneline", "--stdin")
	subjects = map[string]string{}
	for line := range strings.Lines(string(output)) {
		id, subject, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if isObjectID(id) {
			order = append(order, id)
			subjects[id] = subject
		}
	}
	return order, subjects, err
}

// modules lists the Git directories of its submodules, from its own. Those of
// their submodules are theirs to list.
func (h *holder) modules() ([]string, error) {
	pending, err := h.linked()
	if err != nil {
		return nil, err
	}
	for i := range pending {
		pending[i] += "/modules"
	}
	pending = append(pending, "modules")
	var found []string
	err = h.open(".", func(dir *filetree.Dir) error {
		// A submodule's name may have slashes.
		for ; len(pending) > 0; pending = pending[1:] {
			if has(dir, pending[0]+"/HEAD") {
				found = append(found, pending[0])
				continue
			}
			below, err := subfolders(dir, pending[0])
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
// at below. No filter runs, so a filtered file that was touched counts as changed.
func (h *holder) status(ctx context.Context, below, tree string) (status, error) {
	head, branch, err := h.headAt(ctx, below)
	if err != nil {
		return status{}, err
	}
	lender, err := h.objects(ctx)
	if err != nil {
		return status{}, err
	}
	view, err := newStandIn(lender.dir, lender.hashSize)
	if err != nil {
		return status{}, err
	}
	defer view.close()
	exclude, err := h.read("info/exclude")
	if err != nil {
		return status{}, err
	}
	if err := errors.Join(view.borrow(lender.dir), view.add("info/exclude", exclude), view.add(heads+"none", head)); err != nil {
		return status{}, err
	}
	if head == "" {
		_ = os.Remove(filepath.Join(view.dir, heads, "none"))
	}
	if err := h.open(below, view.copyIndex); err != nil {
		return status{}, err
	}
	current, err := wholeStatus(ctx, view.WithTree(tree), tree, filepath.Join(view.dir, "index"), view.hashSize)
	current.Branch = branch
	return current, err
}

// headAt gives the commit and branch that are checked out. Either may be empty.
func (h *holder) headAt(ctx context.Context, below string) (commit, branch string, err error) {
	own, err := h.refFolder(ctx, below)
	ref, onBranch := strings.CutPrefix(own.head, symbolic)
	if err != nil || !onBranch {
		return own.head, "", err
	}
	common, err := h.refFolder(ctx, ".")
	return common.refs()[ref], short(ref), err
}
