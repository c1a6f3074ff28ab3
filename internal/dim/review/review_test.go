package review_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/review"
	. "paddock/test/dimproject"
)

const mainRef = forge.Heads + "main"

// A fakeCI gives the checks that a test sets, and notes what it is told.
type fakeCI struct {
	checks   []review.Check
	await    func(r review.Review, target string) []review.Check
	reviewed []review.Review
	pushed   []forge.Push
}

func (c *fakeCI) Checks(context.Context, review.Review, string) []review.Check { return c.checks }
func (c *fakeCI) Known(context.Context, review.Review, string) []review.Check  { return c.checks }
func (c *fakeCI) Await(_ context.Context, r review.Review, target string, _ func(string)) ([]review.Check, error) {
	if c.await != nil {
		return c.await(r, target), nil
	}
	return c.checks, nil
}
func (c *fakeCI) Reviewed(_ context.Context, r review.Review) { c.reviewed = append(c.reviewed, r) }
func (c *fakeCI) Pushed(_ context.Context, push forge.Push) string {
	c.pushed = append(c.pushed, push)
	return ""
}

// An interceptedHost lets a test act in the middle of the next Move.
type interceptedHost struct {
	forge.Host
	next func(move func() error) error
}

func (h *interceptedHost) Move(ctx context.Context, repo forge.Repo, updates ...forge.Update) error {
	move := func() error { return h.Host.Move(ctx, repo, updates...) }
	if intercept := h.next; intercept != nil {
		h.next = nil
		return intercept(move)
	}
	return move()
}

// A world has review 1, of the branch topic into main.
type world struct {
	*Project
	host    *interceptedHost
	ci      *fakeCI
	reviews *review.Service
	id      review.ID
	head    string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{Project: New(t), ci: &fakeCI{}}
	w.host = &interceptedHost{Host: w.Host}
	w.restart()
	w.push("topic", Files{"README": "hello\nworld\n"})
	r, err := w.propose(review.Proposal{Branch: "topic"})
	w.Check(err)
	w.id, w.head = r.ID, r.Head
	return w
}

// restart drops all that is not on disk.
func (w *world) restart() { w.reviews = review.NewService(w.Store, w.host, w.ci) }

func (w *world) push(branch string, files Files) string {
	w.Helper()
	push := w.Push(branch, files)
	w.Check(w.reviews.Moved(w.Context(), push))
	return push.Updates[0].New
}

func (w *world) propose(p review.Proposal) (review.Review, error) {
	p.Project = w.Repo.Project
	return w.reviews.Create(w.Context(), forge.Actor{Workspace: "w"}, p)
}

func (w *world) show() review.Detail {
	w.Helper()
	detail, err := w.reviews.Show(w.Context(), w.id)
	w.Check(err)
	return detail
}

// read shows the review to the person on the host.
func (w *world) read() {
	w.Helper()
	w.Check(w.reviews.Displayed(w.Context(), w.show()))
}

func (w *world) approve(commit string) error {
	_, err := w.reviews.Approve(w.Context(), review.Request{ID: w.id, Commit: commit})
	return err
}

func (w *world) merge(q review.Request) (review.Review, error) {
	q.ID = w.id
	return w.reviews.Merge(w.Context(), q)
}

func (w *world) mustMerge(q review.Request) review.Review {
	w.Helper()
	r, err := w.merge(q)
	w.Check(err)
	Equal(w, r.State, review.Merged)
	Equal(w, w.Tip(mainRef), r.MergeCommit)
	return r
}

// cannotMerge also checks that the refusal moved nothing.
func (w *world) cannotMerge(q review.Request, why string) {
	w.Helper()
	before := w.Tip(mainRef)
	_, err := w.merge(q)
	w.Fails(err, why)
	Equal(w, w.Tip(mainRef), before)
}

func TestProposal(t *testing.T) {
	w := newWorld(t)
	d := w.show()
	Equal(t, d.Number, 1)
	Equal(t, d.State, review.Open)
	Equal(t, d.Into+", "+d.Title+", "+d.Author, "main, Change 2, workspace w")
	Equal(t, len(d.Files), 1)
	Equal(t, len(w.ci.reviewed), 1)

	again, err := w.propose(review.Proposal{Branch: forge.Heads + "topic", Title: "Another"})
	w.Check(err)
	Equal(t, again.ID, w.id)

	w.Move(forge.Heads+"same", w.Tip(mainRef))
	for why, proposal := range map[string]review.Proposal{
		"has no branch absent":          {Branch: "absent"},
		"cannot merge main into itself": {Branch: "main"},
		"has no commit that main lacks": {Branch: "same"},
		"writes upstream/*":             {Branch: "topic", Into: "upstream/main"},
		"is not a branch name":          {Branch: "a..b"},
		"has no repository":             {Branch: "topic", Repository: "absent"},
		"the title is longer":           {Branch: "topic", Title: strings.Repeat("x", review.MaxTitle+1)},
	} {
		_, err := w.propose(proposal)
		w.Fails(err, why)
	}
	Equal(t, len(w.Logged("review")), 1)
}

func TestApprovalNamesTheCommitThatWasRead(t *testing.T) {
	w := newWorld(t)
	w.Fails(w.approve(""), "an approval names one commit")
	w.Fails(w.approve(w.head[:6]), "at least 7 digits")
	w.read()
	newer := w.push("topic", Files{"backdoor": "x"})
	w.Fails(w.approve(""), "it has moved")
	w.Fails(w.approve(w.head), "it has moved")
	Equal(t, w.show().State, review.Open)
	Equal(t, len(w.Logged("refusal")), 3)

	w.Check(w.approve(strings.ToUpper(newer[:8])))
	Equal(t, w.show().Mergeable(), true)
}

func TestNewCommitsVoidAnApproval(t *testing.T) {
	for name, move := range map[string]func(*world){
		"reported":   func(w *world) { w.push("topic", Files{"more": "x"}) },
		"unreported": func(w *world) { w.Push("topic", Files{"more": "x"}) },
		"and taken back": func(w *world) {
			w.push("topic", Files{"more": "x"})
			w.Check(w.reviews.Moved(w.Context(), w.Move(forge.Heads+"topic", w.head)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Check(w.approve(w.head))
			move(w)
			w.cannotMerge(review.Request{}, "new commits voided the approval")
			Equal(t, w.show().NeedsApproval(), true)
		})
	}
}

func TestApprovalDoesNotCoverAFileThatTheTargetRenamed(t *testing.T) {
	w := newWorld(t)
	w.read()
	w.Check(w.approve(""))
	w.push("main", Files{"README": "", "setup.sh": "hello\n"})
	w.cannotMerge(review.Request{}, "the merge now changes setup.sh, which the approval did not cover")
	w.read()
	w.Check(w.approve(""))
	w.mustMerge(review.Request{})
	Equal(t, w.Git("show", "main:setup.sh"), "hello\nworld")
}

func TestMergeNeedsAnApproval(t *testing.T) {
	w := newWorld(t)
	w.cannotMerge(review.Request{IgnoreChecks: true}, "is not approved yet")
	w.Check(w.approve(w.head))
	w.cannotMerge(review.Request{Commit: w.Tip(mainRef)}, "it has moved")
	_, err := w.reviews.Reject(w.Context(), review.Request{ID: w.id})
	w.Check(err)
	w.cannotMerge(review.Request{}, "was rejected")
}

func TestMergeNeedsChecksUnlessTheyAreIgnored(t *testing.T) {
	w := newWorld(t)
	w.Check(w.approve(w.head))
	for _, status := range []string{review.Pending, review.Failed} {
		w.ci.checks = []review.Check{{Name: "CI", Status: status, Detail: "run 1 is " + status}}
		Equal(t, w.show().Mergeable(), false)
		w.cannotMerge(review.Request{}, "run 1 is "+status+" (--ignore-checks")
	}
	r := w.mustMerge(review.Request{IgnoreChecks: true})
	const note = "with --ignore-checks: run 1 is failed"
	Equal(t, r.Comments[len(r.Comments)-1].Body, note)
	Equal(t, strings.HasSuffix(w.Logged("merge")[0], note), true)
}

func TestConflictBlocksTheMerge(t *testing.T) {
	w := newWorld(t)
	w.Check(w.approve(w.head))
	w.push("main", Files{"README": "hello\nthere\n"})
	w.cannotMerge(review.Request{IgnoreChecks: true}, "conflicts with main in README")
}

func TestFastForward(t *testing.T) {
	w := newWorld(t)
	base := w.Tip(mainRef)
	w.Check(w.approve(w.head))
	Equal(t, w.mustMerge(review.Request{}).MergeCommit, w.head)
	Equal(t, w.ci.pushed[0].Updates[0], forge.Update{Ref: mainRef, Old: base, New: w.head})
	w.cannotMerge(review.Request{}, "review 1 is already merged")
}

func TestMergeCommit(t *testing.T) {
	w := newWorld(t)
	w.Check(w.approve(w.head))
	base := w.push("main", Files{"other": "x"})
	w.mustMerge(review.Request{})
	Equal(t, w.Git("log", "-1", "--format=%P", "main"), base+" "+w.head)
	Equal(t, w.Git("ls-tree", "--name-only", "main"), "README\nother")
}

func TestSquashKeepsTheAuthorAndTheReviewedCommit(t *testing.T) {
	w := newWorld(t)
	base, head := w.Tip(mainRef), w.push("topic", Files{"more": "x"})
	w.Check(w.approve(head))
	w.mustMerge(review.Request{Squash: true})
	Equal(t, w.Git("log", "-1", "--format=%P %an %T", "main"), base+" Agent "+w.Git("rev-parse", head+"^{tree}"))
	Equal(t, w.Tip(forge.ReviewRef(1)), head)
}

func TestBranchThatMovesDuringTheMergeIsNotMerged(t *testing.T) {
	w := newWorld(t)
	w.Check(w.approve(w.head))
	w.host.next = func(move func() error) error {
		w.Push("topic", Files{"late": "x"})
		return move()
	}
	w.cannotMerge(review.Request{}, "new commits voided the approval")
}

func TestTargetThatMovesDuringTheMergeKeepsItsCommit(t *testing.T) {
	w := newWorld(t)
	w.Check(w.approve(w.head))
	w.host.next = func(move func() error) error {
		w.Push("main", Files{"late": "x"})
		return move()
	}
	w.mustMerge(review.Request{})
	Equal(t, w.Git("ls-tree", "--name-only", "main"), "README\nlate")
}

func TestCloseKeepsTheChangeReadable(t *testing.T) {
	w := newWorld(t)
	_, err := w.reviews.Close(w.Context(), review.Request{ID: w.id, Body: "Not now."})
	w.Check(err)
	Equal(t, w.Tip(forge.Heads+"topic"), w.head)
	w.Fails(w.approve(w.head), "review 1 is already closed")
	Equal(t, w.ci.reviewed[len(w.ci.reviewed)-1].State, review.Closed)

	next, err := w.propose(review.Proposal{Branch: "topic"})
	w.Check(err)
	Equal(t, next.Number, 2)
	w.Check(w.reviews.Moved(w.Context(), w.Move(forge.Heads+"topic", "")))
	active, err := w.reviews.List(w.Context(), "acme", false)
	w.Check(err)
	Equal(t, len(active), 0)
	w.Git("update-ref", "-d", "refs/scratch")
	w.Git("gc", "--quiet", "--prune=now")
	Equal(t, w.show().Files[0].Path, "README")
}

var errCrash = errors.New("the controller is killed")

// crashDuringMerge leaves the state of a controller that died just before or just after the refs moved.
func (w *world) crashDuringMerge(afterMove bool) {
	w.host.next = func(move func() error) error {
		if afterMove {
			w.Check(move())
		}
		panic(errCrash)
	}
	defer func() {
		Equal(w, recover(), any(errCrash))
		w.restart()
	}()
	_, _ = w.merge(review.Request{Squash: true})
}

func TestCrashBeforeTheRefsMoveLeavesTheReviewApproved(t *testing.T) {
	w := newWorld(t)
	w.Check(w.approve(w.head))
	w.crashDuringMerge(false)
	d := w.show()
	Equal(t, d.State, review.Approved)
	Equal(t, d.Merging, nil)
	Equal(t, len(w.Logged("merge")), 0)
	w.mustMerge(review.Request{})
}

func TestCrashAfterTheRefsMoveIsFinishedOnce(t *testing.T) {
	w := newWorld(t)
	w.Check(w.approve(w.head))
	w.crashDuringMerge(true)
	for range 2 {
		d := w.show()
		Equal(t, d.State, review.Merged)
		Equal(t, d.MergeCommit, w.Tip(mainRef))
		Equal(t, len(w.Logged("merge")), 1)
		Equal(t, len(w.ci.pushed), 1)
		w.restart()
	}
}

func TestUnreadableRecordKeepsItsNumber(t *testing.T) {
	for record, why := range map[string]string{"{": "1.json", `{"schemaVersion": 2}`: "newer version"} {
		t.Run(why, func(t *testing.T) {
			w := newWorld(t)
			w.Check(os.WriteFile(filepath.Join(w.Store.DataDir("acme"), "reviews", "1.json"), []byte(record), 0o600))
			w.restart()
			w.Fails(w.approve(w.head), why)
			next, err := w.propose(review.Proposal{Branch: "topic"})
			w.Check(err)
			Equal(t, next.Number, 2)
		})
	}
}
