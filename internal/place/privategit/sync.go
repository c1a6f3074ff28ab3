package privategit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"paddock/internal/git"
	"paddock/internal/place/finder"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree/record"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// stamp changes when the refs, HEAD or index of the host or the box do. It is empty
// while a change is too recent for the next one to be told from it.
func (p *Dir) stamp() string {
	inputs := filestamp.Begin()
	gitrepo.AddFolder(inputs, p.Common+"/refs/heads")
	gitrepo.AddFolder(inputs, p.boxGit()+"/refs")
	for _, path := range []string{
		p.Common + "/packed-refs", p.Common + "/refs/tags", p.Common + "/FETCH_HEAD", p.Common + "/reftable",
		p.GitDir + "/FETCH_HEAD", p.GitDir + "/reftable",
	} {
		inputs.AddTarget(path)
	}
	sum, reliable := inputs.Sum()
	if !reliable {
		return ""
	}
	replaced := []string{gitrepo.IndexStamp(p.boxGit() + "/packed-refs")}
	for _, dir := range []string{p.GitDir, p.boxGit()} {
		replaced = append(replaced, gitrepo.IndexStamp(dir+"/index"), gitrepo.IndexStamp(dir+"/HEAD"), gitrepo.IndexStamp(dir+"/MERGE_HEAD"))
	}
	return state.ShortHash(fmt.Sprint(sum, replaced))
}

// sync carries changes both ways. It runs git only to change the repository.
// A sync that is cut short is simply repeated. The caller saves the state.
func (p *Dir) sync(ctx context.Context, s gitrepo.Store) (changed bool, err error) {
	stamp := p.stamp()
	if stamp != "" && stamp == p.Stamp {
		return false, nil
	}
	if !filetree.Exists(p.GitDir) {
		return false, fmt.Errorf("the Git repository of %s is gone: %s no longer exists", p.Tree, p.GitDir)
	}
	r, err := s.Open(ctx, p.Resolved())
	if err != nil {
		return false, err
	}
	// The user's own git, or another box's sync, may hold a lock for a moment.
	for _, pause := range []time.Duration{0, 20 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond} {
		time.Sleep(pause)
		err = filetree.Walk(p.boxGit(), func(box *filetree.Dir) error {
			return (&syncer{Dir: p, store: s, repo: r, box: box}).run(ctx, stamp)
		})
		if !errors.As(err, new(contention)) {
			break
		}
	}
	return true, err
}

// A contention is a failure to change the repository, which may pass.
type contention struct{ error }

func (c contention) Unwrap() error { return c.error }

// A syncer carries out one attempt at a sync.
type syncer struct {
	*Dir
	store                   gitrepo.Store
	repo                    gitrepo.Repo
	box                     *filetree.Dir
	last, hostRefs, boxRefs gitrepo.Refs
	hostHead, boxHead       string
	// again is set when something had to wait for the box.
	again bool
}

func (e *syncer) run(ctx context.Context, stamp string) (err error) {
	e.hostHead, e.last = e.repo.Head(ctx), gitrepo.ParseRefs(e.lastRefs)
	if e.hostRefs, err = e.repo.Refs(ctx); err != nil {
		return err
	}
	if e.boxRefs, err = gitrepo.ReadRefs(e.box); err == nil {
		e.boxHead, err = gitrepo.ReadValue(e.box, "HEAD")
	}
	if err != nil || e.boxHead == "" {
		return fmt.Errorf("the box's Git directory, %s, is damaged: %w", e.boxGit(), cmp.Or(err, errors.New("it has no valid HEAD")))
	}
	if e.hostHead != e.Head {
		e.UsersBranch = strings.TrimPrefix(e.hostHead, git.Symbolic)
	}
	if e.BoxOnly == nil {
		e.BoxOnly = gitrepo.Refs{}
	}
	if err := e.followRename(ctx); err != nil {
		return err
	}
	staged, err := e.stagedInBox(ctx)
	if err != nil {
		return err
	}
	blobs := staged.blobs()
	if err := e.checkNoneFiltered(ctx, e.repo, blobs); err != nil {
		return fmt.Errorf("cannot accept what the box staged: %w", err)
	}
	proposed := e.proposals(ctx)
	var wanted []string
	for _, blob := range blobs {
		wanted = append(wanted, blob.New.ID)
	}
	for _, name := range proposed {
		wanted = append(wanted, e.boxRefs[name])
	}
	if err := e.bring(ctx, wanted...); err != nil {
		return err
	}
	// Whatever happens next, the state keeps up with what has been done.
	defer func() { e.lastRefs = e.last.Packed() }()
	if unwritable := e.unwritable(staged); len(unwritable) > 0 {
		return e.stayBehind(ctx, unwritable, proposed)
	}
	e.Behind = false
	if err := e.syncIndex(ctx, staged); err != nil {
		return err
	}
	for _, name := range proposed {
		if err := e.accept(ctx, name); err != nil {
			return err
		}
	}
	e.passOn()
	if err := e.syncHead(ctx); err != nil {
		return err
	}
	if err := e.syncMerge(ctx); err != nil {
		return err
	}
	e.Stamp = stamp
	if e.again {
		e.Stamp = ""
	}
	return nil
}

// bring imports those of the objects that no ref of the host's names. Empty IDs are ignored.
func (e *syncer) bring(ctx context.Context, wanted ...string) error {
	known := e.hostRefs.Objects()
	wanted = slices.DeleteFunc(wanted, func(id string) bool {
		_, found := slices.BinarySearch(known, id)
		return id == "" || found
	})
	return e.ImportObjects(ctx, e.repo, wanted, known)
}

func (e *syncer) names() []string {
	all := maps.Clone(e.last)
	maps.Copy(all, e.hostRefs)
	maps.Copy(all, e.boxRefs)
	maps.Copy(all, e.BoxOnly)
	// Most refs agree everywhere.
	maps.DeleteFunc(all, func(name, _ string) bool {
		_, own := e.BoxOnly[name]
		return !own && e.hostRefs[name] == e.last[name] && e.boxRefs[name] == e.last[name]
	})
	return slices.Sorted(maps.Keys(all))
}

// proposals lists the refs that the box has moved and may move, deletions first.
func (e *syncer) proposals(ctx context.Context) (proposed []string) {
	for _, name := range e.names() {
		value := e.boxRefs[name]
		judged, isOwn := e.BoxOnly[name]
		switch {
		case value == e.hostRefs[name], value == e.last[name]:
		case isOwn && judged == value:
		case !e.mayMove(ctx, name):
			e.BoxOnly[name] = value
			e.explainIfSwitched(name)
		case value == "":
			proposed = slices.Insert(proposed, 0, name)
		default:
			proposed = append(proposed, name)
		}
	}
	return proposed
}

// mayMove is the policy on refs. A box on a worktree moves only that worktree's
// branch. A box on a live mount may make branches, move those, and commit to the
// branch that is checked out.
func (e *syncer) mayMove(ctx context.Context, name string) bool {
	if e.Branch != "" || e.ReadOnly || !strings.HasPrefix(name, git.Heads) {
		return name == e.Branch && e.boxRefs[name] != "" && !e.ReadOnly
	}
	if checkout, isCheckedOut := e.repo.CheckoutOf(ctx, name); isCheckedOut && (checkout.GitDir != e.GitDir || (e.hostHead != git.Symbolic+name)) {
		return false
	}
	switch {
	case slices.Contains(e.Made, name):
		return true
	case e.boxRefs[name] == "":
		return false
	case e.hostRefs[name] == "" && e.last[name] == "":
		// A branch called origin/main would win over the remote's in every command.
		return e.hostRefs[git.Remotes+git.ShortName(name)] == "" && e.hostRefs[git.Tags+git.ShortName(name)] == "" && git.ShortName(name) != "HEAD"
	}
	return name == e.UsersBranch || e.boxHead == git.Symbolic+name || e.hostHead == git.Symbolic+name
}

// accept moves a host's ref to the box's value, unless that would drop commits that
// the box has never seen, or rewrite a branch that the user did not check out for it.
func (e *syncer) accept(ctx context.Context, name string) error {
	host, value := e.hostRefs[name], e.boxRefs[name]
	_, isOwn := e.BoxOnly[name]
	mayRewrite := !isOwn && (name == e.Branch || name == e.UsersBranch || slices.Contains(e.Made, name))
	switch {
	case host == "", host == e.last[name] && mayRewrite, value != "" && e.repo.IsAncestor(ctx, host, value):
	case !mayRewrite:
		e.BoxOnly[name] = value
		return nil
	default:
		if value != "" && !e.repo.IsAncestor(ctx, value, host) {
			aside, err := e.setAside(ctx, e.repo, git.ShortName(name), value)
			if err != nil {
				return err
			}
			e.Pending.Add("%s moved both here and in the box: it keeps this side's commits, and the box's are on %s", git.ShortName(name), aside)
		}
		e.last[name] = value // so that the host's value is passed on
		return nil
	}
	if err := e.keepUsersCommits(ctx, name, host, value); err != nil {
		return err
	}
	if err := e.repo.MoveRef(ctx, name, host, value, "dabs: from "+e.Owner); err != nil {
		if host == "" && name != e.Branch {
			e.BoxOnly[name] = value // its name clashes with another branch's
			return nil
		}
		return contention{err}
	}
	if host == "" && name != e.UsersBranch && !slices.Contains(e.Made, name) {
		e.Made = append(e.Made, name)
	}
	e.hostRefs.Set(name, value)
	return nil
}

// keepUsersCommits comes before a worktree's branch moves. If that is the user's own and loses
// the commit that the worktree began at, the commit gets a branch, since nobody has reviewed the loss.
func (e *syncer) keepUsersCommits(ctx context.Context, name, from, to string) error {
	if name != e.Branch || from == "" {
		return nil
	}
	w, err := record.At(e.store, e.Resolved())
	if err != nil || !w.Renamed || w.Start == "" || e.repo.IsAncestor(ctx, w.Start, to) || !e.repo.IsAncestor(ctx, w.Start, from) {
		return nil //nolint:nilerr // without a record, the branch's reflog still has them
	}
	aside, err := e.setAside(ctx, e.repo, git.ShortName(name), w.Start)
	if err == nil {
		e.Pending.Add("the box has rewritten %s: the commits that it had before the task are on %s", git.ShortName(name), aside)
	}
	return err
}

// setAside makes a new branch for commits that have no other home.
func (p *Dir) setAside(ctx context.Context, r gitrepo.Repo, label, commit string) (string, error) {
	name := fmt.Sprintf("%sdabs/%s-%s-%s", git.Heads, p.Owner, strings.ReplaceAll(label, "/", "-"), commit[:7])
	if !gitrepo.IsRefName(name) || len(name) > 200 {
		name = git.Heads + "dabs/kept-" + commit[:12]
	}
	if r.Ref(ctx, name) == commit {
		return git.ShortName(name), nil
	}
	return git.ShortName(name), r.MoveRef(ctx, name, "", commit, "dabs: kept from "+p.Owner)
}

// passOn gives the box the host's value of each ref that it has left alone.
func (e *syncer) passOn() {
	for _, name := range e.names() {
		host, value := e.hostRefs[name], e.boxRefs[name]
		switch lostOwnBranch := name == e.Branch && value == ""; {
		case host == value:
		case value != e.last[name] && !lostOwnBranch:
			e.last.Set(name, host)
			e.BoxOnly[name] = value
			continue
		case e.boxHead == git.Symbolic+name && e.hostHead != e.boxHead && name != e.Branch:
			continue // the files are not at the host's commit
		case setInBox(e.box, name, value, host) != nil:
			e.again = true
			continue
		}
		e.last.Set(name, host)
		e.boxRefs.Set(name, host)
		delete(e.BoxOnly, name)
	}
}

// syncHead carries a switch of branch. Only a box on a live mount can switch the host.
func (e *syncer) syncHead(ctx context.Context) error {
	// Where the host cannot follow onto the branch, it follows to the commit.
	head := e.boxHead
	if name, onBranch := strings.CutPrefix(head, git.Symbolic); onBranch && head != e.hostHead && e.Branch == "" {
		if _, isCheckedOut := e.repo.CheckoutOf(ctx, name); isCheckedOut || e.boxRefs[name] != e.hostRefs[name] || !strings.HasPrefix(name, git.Heads) {
			head = cmp.Or(e.boxRefs[name], e.hostHead)
		}
	} else if _, isOwn := e.BoxOnly[name]; isOwn && e.Branch == "" {
		head = cmp.Or(e.boxRefs[name], e.hostHead)
	}
	switch {
	case head == e.hostHead:
	case e.hostHead != e.Head:
		if git.IsObjectID(e.boxHead) && e.boxHead != e.Head && !e.ReadOnly {
			if err := e.keep(ctx, e.repo, []finder.Tip{{Label: finder.DetachedLabel, Commit: e.boxHead}}); err != nil {
				return err
			}
		}
		if setInBox(e.box, "HEAD", e.boxHead, e.hostHead) != nil {
			e.again = true
			return nil
		}
	case e.Branch == "" && !e.ReadOnly:
		if err := e.moveHostHead(ctx, head); err != nil {
			return err
		}
	}
	e.Head = e.hostHead
	return nil
}

func (e *syncer) moveHostHead(ctx context.Context, head string) error {
	reason := "dabs: from " + e.Owner
	args := []string{"update-ref", "--no-deref", "--create-reflog", "-m", reason, "HEAD", head}
	if name, onBranch := strings.CutPrefix(head, git.Symbolic); onBranch {
		args = []string{"symbolic-ref", "-m", reason, "HEAD", name}
	} else if err := e.bring(ctx, head); err != nil {
		return err
	}
	if _, err := e.repo.Bare().Run(ctx, args...); err != nil {
		return contention{err}
	}
	if name, onBranch := strings.CutPrefix(e.boxHead, git.Symbolic); onBranch && head != e.boxHead && !git.IsObjectID(e.hostHead) {
		e.Pending.Add("the box may not move or take over %s, so HEAD is detached at the box's commit", git.ShortName(name))
	}
	e.hostHead = head
	return nil
}

// syncMerge lets either side finish a merge that the other began.
func (e *syncer) syncMerge(ctx context.Context) error {
	path := filepath.Join(e.GitDir, "MERGE_HEAD")
	host := filetree.ReadText(path)
	inside, _ := gitrepo.ReadValue(e.box, "MERGE_HEAD")
	switch {
	case host == inside, host != "" && !git.IsObjectID(host):
	case host != e.Merging:
		if setInBox(e.box, "MERGE_HEAD", inside, host) != nil {
			e.again = true
			return nil
		}
	case e.ReadOnly || e.boxHead != e.hostHead:
	case inside == "":
		for _, name := range []string{"MERGE_HEAD", "MERGE_MSG", "MERGE_MODE"} {
			_ = os.Remove(filepath.Join(e.GitDir, name))
		}
		host = ""
	case git.IsObjectID(inside):
		if err := e.bring(ctx, inside); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(inside+"\n"), 0o644); err != nil {
			return err
		}
		host = inside
	}
	e.Merging = host
	return nil
}
