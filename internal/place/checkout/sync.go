package checkout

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

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// withPrivate locks and loads a private directory.
func withPrivate(dir string, do func(*private) error) error {
	lock, err := state.LockDir(dir)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	p, err := loadPrivate(dir)
	if err != nil {
		return err
	}
	return do(p)
}

// stamp changes when either side does. It is empty while a change is too
// recent to tell the next one from it.
func (p *private) stamp() string {
	inputs := filestamp.Begin()
	addFolder(inputs, p.Common+"/refs/heads")
	addFolder(inputs, p.boxGit()+"/refs")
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
	replaced := []string{indexStamp(p.boxGit() + "/packed-refs")}
	for _, dir := range []string{p.GitDir, p.boxGit()} {
		replaced = append(replaced, indexStamp(dir+"/index"), indexStamp(dir+"/HEAD"), indexStamp(dir+"/MERGE_HEAD"))
	}
	return keyOf(fmt.Sprint(sum, replaced))
}

// sync carries changes both ways. It runs git only to change the repository.
// A sync that is cut short is simply repeated. The caller saves the ledger.
func (s Store) sync(ctx context.Context, p *private) (changed bool, err error) {
	stamp := p.stamp()
	if stamp != "" && stamp == p.Stamp {
		return false, nil
	}
	if !exists(p.GitDir) {
		return false, fmt.Errorf("the Git repository of %s is gone: %s no longer exists", p.Tree, p.GitDir)
	}
	r, err := s.open(ctx, p.resolved())
	if err != nil {
		return false, err
	}
	// The user's own git, or another box's sync, may hold a lock for a moment.
	for _, pause := range []time.Duration{0, 20 * time.Millisecond, 100 * time.Millisecond, 400 * time.Millisecond} {
		time.Sleep(pause)
		err = filetree.Walk(p.boxGit(), func(box *filetree.Dir) error {
			return (&exchange{private: p, store: s, repo: r, box: box}).run(ctx, stamp)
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

// An exchange is one sync.
type exchange struct {
	*private
	store                  Store
	repo                   repo
	box                    *filetree.Dir
	last, hostRefs, inside refs
	hostHead, boxHead      string
	// again is set when something had to wait for the box.
	again bool
}

func (e *exchange) run(ctx context.Context, stamp string) (err error) {
	e.hostHead, e.last = e.repo.head(ctx), parseRefs(e.lastRefs)
	if e.hostRefs, err = e.repo.refs(ctx); err != nil {
		return err
	}
	if e.inside, err = readRefs(e.box); err == nil {
		e.boxHead, err = readValue(e.box, "HEAD")
	}
	if err != nil || e.boxHead == "" {
		return fmt.Errorf("the box's Git directory, %s, is damaged: %w", e.boxGit(), cmp.Or(err, errors.New("it has no valid HEAD")))
	}
	if e.hostHead != e.Head {
		e.Handed = strings.TrimPrefix(e.hostHead, symbolic)
	}
	if e.Own == nil {
		e.Own = refs{}
	}
	if err := e.followRename(ctx); err != nil {
		return err
	}
	staged, err := e.stagedInBox(ctx)
	if err != nil {
		return err
	}
	if err := e.checkNoneFiltered(ctx, e.repo, staged.files()); err != nil {
		return fmt.Errorf("cannot accept what the box staged: %w", err)
	}
	proposed := e.proposals(ctx)
	wanted := staged.objects()
	for _, name := range proposed {
		wanted = append(wanted, e.inside[name])
	}
	if err := e.bring(ctx, wanted...); err != nil {
		return err
	}
	// Whatever happens next, the ledger keeps up with what has been done.
	defer func() { e.lastRefs = e.last.packed() }()
	if unreached := e.outOfReach(staged); len(unreached) > 0 {
		return e.stayBehind(ctx, unreached, proposed)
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
	if e.Stamp = stamp; e.again {
		e.Stamp = ""
	}
	return nil
}

// bring imports objects, of which some may be empty.
func (e *exchange) bring(ctx context.Context, wanted ...string) error {
	known := e.hostRefs.objects()
	wanted = slices.DeleteFunc(wanted, func(id string) bool {
		_, found := slices.BinarySearch(known, id)
		return id == "" || found
	})
	return e.importObjects(ctx, e.repo, wanted, known)
}

func (e *exchange) names() []string {
	all := maps.Clone(e.last)
	maps.Copy(all, e.hostRefs)
	maps.Copy(all, e.inside)
	maps.Copy(all, e.Own)
	// Most refs agree everywhere.
	maps.DeleteFunc(all, func(name, _ string) bool {
		_, own := e.Own[name]
		return !own && e.hostRefs[name] == e.last[name] && e.inside[name] == e.last[name]
	})
	return slices.Sorted(maps.Keys(all))
}

// proposals lists the refs that the box has moved and may move, deletions first.
func (e *exchange) proposals(ctx context.Context) (proposed []string) {
	for _, name := range e.names() {
		value := e.inside[name]
		judged, isOwn := e.Own[name]
		switch {
		case value == e.hostRefs[name], value == e.last[name]:
		case isOwn && judged == value:
		case !e.mayMove(ctx, name):
			e.Own[name] = value
			e.explainIfHandedOver(name)
		case value == "":
			proposed = slices.Insert(proposed, 0, name)
		default:
			proposed = append(proposed, name)
		}
	}
	return proposed
}

// mayMove is the policy on refs. A worktree's box moves its one branch. A live
// mount's makes branches, moves those, and commits to the one checked out.
func (e *exchange) mayMove(ctx context.Context, name string) bool {
	if e.Branch != "" || e.ReadOnly || !strings.HasPrefix(name, heads) {
		return name == e.Branch && e.inside[name] != "" && !e.ReadOnly
	}
	if holder, held := e.repo.holderOf(ctx, name); held && (holder.GitDir != e.GitDir || (e.hostHead != symbolic+name)) {
		return false
	}
	switch {
	case slices.Contains(e.Made, name):
		return true
	case e.inside[name] == "":
		return false
	case e.hostRefs[name] == "" && e.last[name] == "":
		// A branch called origin/main would win over the remote's in every command.
		return e.hostRefs[remotes+short(name)] == "" && e.hostRefs[tags+short(name)] == "" && short(name) != "HEAD"
	}
	return name == e.Handed || e.boxHead == symbolic+name || e.hostHead == symbolic+name
}

// accept moves a host's ref to the box's value, unless that would drop commits
// that the box has never seen, or rewrite a branch that it was not handed.
func (e *exchange) accept(ctx context.Context, name string) error {
	host, value := e.hostRefs[name], e.inside[name]
	_, isOwn := e.Own[name]
	mayRewrite := !isOwn && (name == e.Branch || name == e.Handed || slices.Contains(e.Made, name))
	switch {
	case host == "", host == e.last[name] && mayRewrite, value != "" && e.repo.isAncestor(ctx, host, value):
	case !mayRewrite:
		e.Own[name] = value
		return nil
	default:
		if value != "" && !e.repo.isAncestor(ctx, value, host) {
			aside, err := e.setAside(ctx, e.repo, short(name), value)
			if err != nil {
				return err
			}
			e.Untold.add("%s moved both here and in the box: it keeps this side's commits, and the box's are on %s", short(name), aside)
		}
		e.last[name] = value // so that the host's value is passed on
		return nil
	}
	if err := e.repo.moveRef(ctx, name, host, value, "dabs: from "+e.Owner); err != nil {
		if host == "" && name != e.Branch {
			e.Own[name] = value // its name clashes with another branch's
			return nil
		}
		return contention{err}
	}
	if host == "" && name != e.Handed && !slices.Contains(e.Made, name) {
		e.Made = append(e.Made, name)
	}
	e.hostRefs.set(name, value)
	return nil
}

func (all refs) set(name, value string) {
	if all[name] = value; value == "" {
		delete(all, name)
	}
}

// setAside makes a new branch for commits that have no other home.
func (p *private) setAside(ctx context.Context, r repo, label, commit string) (string, error) {
	name := fmt.Sprintf("%sdabs/%s-%s-%s", heads, p.Owner, strings.ReplaceAll(label, "/", "-"), commit[:7])
	if !isRefName(name) || len(name) > 200 {
		name = heads + "dabs/kept-" + commit[:12]
	}
	if r.ref(ctx, name) == commit {
		return short(name), nil
	}
	return short(name), r.moveRef(ctx, name, "", commit, "dabs: kept from "+p.Owner)
}

// passOn gives the box the host's value of each ref that it has left alone.
func (e *exchange) passOn() {
	for _, name := range e.names() {
		host, value := e.hostRefs[name], e.inside[name]
		switch lostOwnBranch := name == e.Branch && value == ""; {
		case host == value:
		case value != e.last[name] && !lostOwnBranch:
			e.last.set(name, host)
			e.Own[name] = value
			continue
		case e.boxHead == symbolic+name && e.hostHead != e.boxHead && name != e.Branch:
			continue // the files are not at the host's commit
		case setInBox(e.box, name, value, host) != nil:
			e.again = true
			continue
		}
		e.last.set(name, host)
		e.inside.set(name, host)
		delete(e.Own, name)
	}
}

// syncHead carries a change of branch. Only a live mount's box makes one.
func (e *exchange) syncHead(ctx context.Context) error {
	// Where the host cannot follow onto the branch, it follows to the commit.
	head := e.boxHead
	if name, onBranch := strings.CutPrefix(head, symbolic); onBranch && head != e.hostHead && e.Branch == "" {
		if _, held := e.repo.holderOf(ctx, name); held || e.inside[name] != e.hostRefs[name] || !strings.HasPrefix(name, heads) {
			head = cmp.Or(e.inside[name], e.hostHead)
		}
	} else if _, isOwn := e.Own[name]; isOwn && e.Branch == "" {
		head = cmp.Or(e.inside[name], e.hostHead)
	}
	switch {
	case head == e.hostHead:
	case e.hostHead != e.Head:
		if isObjectID(e.boxHead) && e.boxHead != e.Head && !e.ReadOnly {
			if err := e.keep(ctx, e.repo, []sideTip{{"detached", e.boxHead}}); err != nil {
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

func (e *exchange) moveHostHead(ctx context.Context, head string) error {
	reason := "dabs: from " + e.Owner
	args := []string{"update-ref", "--no-deref", "--create-reflog", "-m", reason, "HEAD", head}
	if name, onBranch := strings.CutPrefix(head, symbolic); onBranch {
		args = []string{"symbolic-ref", "-m", reason, "HEAD", name}
	} else if err := e.bring(ctx, head); err != nil {
		return err
	}
	if _, err := e.repo.bare().Run(ctx, args...); err != nil {
		return contention{err}
	}
	if name, onBranch := strings.CutPrefix(e.boxHead, symbolic); onBranch && head != e.boxHead && !isObjectID(e.hostHead) {
		e.Untold.add("the box may not move or take over %s, so HEAD is detached at the box's commit", short(name))
	}
	e.hostHead = head
	return nil
}

// syncMerge lets either side finish a merge that the other began.
func (e *exchange) syncMerge(ctx context.Context) error {
	path := filepath.Join(e.GitDir, "MERGE_HEAD")
	host := readLine(path)
	inside, _ := readValue(e.box, "MERGE_HEAD")
	switch {
	case host == inside, host != "" && !isObjectID(host):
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
	case isObjectID(inside):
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
