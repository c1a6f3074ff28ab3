package ci

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/sys/state"
	. "paddock/test/dimproject"
)

const (
	workflowFile = ".github/workflows/test.yml"
	timeout      = time.Minute
)

// A runner looks for leftover boxes, which must not touch the real home.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "paddock-home-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	_ = os.Setenv("HOME", home)
	m.Run()
}

// A fakeBox is a run that has started, and goes on until the test ends it or it is cancelled.
type fakeBox struct {
	workflow.Request
	ctx    context.Context
	log    io.Writer
	report chan workflow.Report
}

// A world is a project whose main has a workflow, with a runner whose boxes are fake.
type world struct {
	*Project
	ci      *Service
	started chan fakeBox
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{Project: New(t), started: make(chan fakeBox)}
	w.Push("main", Files{workflowFile: "on: push"})
	w.restart()
	w.setPhase(project.Ready)
	return w
}

// restart replaces the Service, as a new controller does.
func (w *world) restart() {
	if w.ci != nil {
		w.ci.Close()
	}
	w.ci = NewService(w.Store, w.Host)
	w.ci.runInBox = func(_ *queue, ctx context.Context, _ Runner, request workflow.Request, log io.Writer) ([]byte, error) {
		box := fakeBox{request, ctx, log, make(chan workflow.Report)}
		select {
		case w.started <- box:
		case <-ctx.Done():
		}
		select {
		case report := <-box.report:
			return json.Marshal(report)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	w.ci.Resume()
	w.Cleanup(w.ci.Close)
}

func (w *world) setPhase(phase project.Phase) {
	w.Helper()
	w.Check(w.ci.setPhase(&Runner{Project: "acme"}, phase))
}

func (w *world) push(branch string, files Files) string {
	return w.ci.Pushed(w.Context(), w.Push(branch, files))
}

// next waits for a run to start.
func (w *world) next(number int) fakeBox {
	w.Helper()
	select {
	case box := <-w.started:
		Equal(w, box.Number, number)
		return box
	case <-time.After(timeout):
		w.Fatalf("run %d did not start: %s", number, w.statuses())
		panic("unreachable")
	}
}

// follow waits for a run to end, and returns its log.
func (w *world) follow(number int) (log string) {
	w.Helper()
	at := Cursor{ID: ID{"acme", number}, Wait: true}
	for began := time.Now(); time.Since(began) < timeout; {
		chunk, err := w.ci.Log(w.Context(), at)
		w.Check(err)
		log, at = log+string(chunk.Text), chunk.Next
		if chunk.Last {
			return log
		}
	}
	w.Fatalf("run %d did not end: %s", number, w.statuses())
	return log
}

func (w *world) end(box fakeBox, report workflow.Report) {
	w.Helper()
	box.report <- report
	w.follow(box.Number)
}

func oneJob(status workflow.Status) workflow.Report {
	return workflow.Report{Jobs: []workflow.Job{{Name: "test", Status: status, Detail: "exit status 1"}}}
}

func (w *world) runs() []Run {
	w.Helper()
	runs, err := w.ci.Runs("acme")
	w.Check(err)
	return runs
}

func (w *world) statuses() string {
	var all []string
	for _, run := range w.runs() {
		all = append(all, string(run.Status))
	}
	return strings.Join(all, " ")
}

// review is review 1, of the branch topic as it stands.
func (w *world) review() review.Review {
	return review.Review{
		ID: review.ID{Project: "acme", Number: 1}, Repository: "app", Branch: "topic", Into: "main",
		Head: w.Tip(forge.Heads + "topic"), State: review.Open,
	}
}

// gateIs asks for the review's check, which queues its run if need be.
func (w *world) gateIs(status, detail string) {
	w.Helper()
	checks := w.ci.Checks(w.Context(), w.review(), w.Tip(forge.Heads+"main"))
	if len(checks) != 1 || checks[0].Status != status || !strings.Contains(checks[0].Detail, detail) {
		w.Fatalf("the checks are %v, want one that is %s and says %q", checks, status, detail)
	}
}

func TestRunsGoOneAtATimeInOrder(t *testing.T) {
	w := newWorld(t)
	Equal(t, w.push("a", Files{"a": "x"}), "dim: CI run 1 checks a: dim ci log acme 1 -f\n")
	w.push("b", Files{"b": "x"})
	first := w.next(1)
	Equal(t, first.Commit, w.Tip(forge.Heads+"a"))
	Equal(t, w.statuses(), "running queued")
	w.end(first, oneJob(workflow.Failed))
	w.end(w.next(2), oneJob(workflow.Passed))
	Equal(t, w.statuses(), "failed passed")
	Equal(t, w.runs()[0].Detail, "test: exit status 1")
}

func TestPushesThatStartNoRun(t *testing.T) {
	w := newWorld(t)
	w.push("bare", Files{workflowFile: ""})
	w.push("upstream/main", Files{"a": "x"})
	w.ci.Pushed(w.Context(), w.Move(forge.Heads+"bare", ""))
	tags := forge.Push{Repo: w.Repo}
	for i := range maxTags + 1 {
		tags.Updates = append(tags.Updates, forge.Update{Ref: fmt.Sprint(forge.Tags, "v", i), New: w.Tip(forge.Heads + "main")})
	}
	Equal(t, w.ci.Pushed(w.Context(), tags), "dim: a push of over 3 tags starts no CI runs for them\n")
	Equal(t, w.statuses(), "")
}

func TestNewerPushSupersedesTheRunsOfItsBranch(t *testing.T) {
	w := newWorld(t)
	base := w.Tip(forge.Heads + "main")
	w.Move(forge.Heads+"a", base)
	w.push("a", Files{"1": "x"})
	first := w.next(1)
	w.push("b", Files{"b": "x"})
	w.push("a", Files{"2": "x"})
	<-first.ctx.Done()
	other := w.next(2)
	w.push("a", Files{"3": "x"})
	Equal(t, w.statuses(), "cancelled running cancelled queued")
	w.end(other, oneJob(workflow.Passed))
	// A filter on paths must still see what the cancelled runs were to check.
	Equal(t, w.next(4).Before, base)
}

func TestInterruptedRunStartsOver(t *testing.T) {
	w := newWorld(t)
	w.push("a", Files{"a": "x"})
	fmt.Fprintln(w.next(1).log, "first attempt")
	w.restart()
	again := w.next(1)
	fmt.Fprintln(again.log, "second attempt")
	w.end(again, oneJob(workflow.Passed))
	Equal(t, w.follow(1), "second attempt\n")
	w.restart()
	Equal(t, w.statuses(), "passed")
}

func TestRerun(t *testing.T) {
	w := newWorld(t)
	w.Push("topic", Files{"a": "x"})
	w.gateIs(review.Pending, "CI run 1")
	first := w.next(1)
	_, err := w.ci.Rerun(ID{"acme", 1})
	w.Fails(err, "run 1 is still running")
	_, err = w.ci.Rerun(ID{"acme", 2})
	w.Fails(err, "has no such run")
	w.end(first, oneJob(workflow.Failed))
	w.gateIs(review.Failed, "CI run 1 failed: test: exit status 1")

	_, err = w.ci.Rerun(ID{"acme", 1})
	w.Check(err)
	second := w.next(2)
	Equal(t, second.Trigger, first.Trigger)
	w.gateIs(review.Pending, "CI run 2 is running")
	w.end(second, oneJob(workflow.Passed))
	w.gateIs(review.Passed, "run 2 passed")
}

func TestGateBelongsToOneCommit(t *testing.T) {
	w := newWorld(t)
	w.Push("topic", Files{"a": "x"})
	w.ci.Reviewed(w.Context(), w.review())
	w.end(w.next(1), oneJob(workflow.Passed))
	w.gateIs(review.Passed, "run 1 passed")

	push := w.Push("topic", Files{"b": "x"})
	w.gateIs(review.Pending, "CI run 2")
	// The review's run does all that a run of the push would.
	w.ci.Pushed(w.Context(), push)
	w.next(2)
	closed := w.review()
	closed.State = review.Closed
	w.ci.Reviewed(w.Context(), closed)
	Equal(t, w.statuses(), "passed cancelled")
}

func TestVerdictBelongsToOneTree(t *testing.T) {
	w := newWorld(t)
	w.Push("topic", Files{"a": "x"})
	w.gateIs(review.Pending, "CI run 1")
	first := w.next(1)
	Equal(t, first.Checkout, first.Commit)
	w.end(first, oneJob(workflow.Passed))

	// Another commit of the same files changes nothing.
	w.Push("main", Files{})
	w.gateIs(review.Passed, "run 1 passed")

	target := w.Push("main", Files{"unrelated": "x"}).Updates[0].New
	Equal(t, w.ci.Known(w.Context(), w.review(), target)[0].Status, review.Pending)
	Equal(t, w.statuses(), "passed")
	w.gateIs(review.Pending, "CI run 2")
	second := w.next(2)
	Equal(t, w.Git("log", "-1", "--format=%P %T", second.Checkout), target+" "+second.Commit+" "+second.Tree)
	Equal(t, w.Git("ls-tree", "--name-only", second.Checkout), ".github\nREADME\na\nunrelated")
	w.end(second, oneJob(workflow.Failed))
	w.gateIs(review.Failed, "CI run 2 failed")
}

func TestSameTreeIsCheckedAgainUnderOtherWorkflows(t *testing.T) {
	w := newWorld(t)
	first := w.Push("topic", Files{"actions/action.yml": "x"}).Updates[0].New
	w.Push("topic", Files{"a": "x"})
	w.gateIs(review.Pending, "CI run 1")
	report := oneJob(workflow.Passed)
	report.Reads = []string{"actions"}
	w.end(w.next(1), report)
	w.Move(forge.Heads+"main", first)
	w.gateIs(review.Pending, "CI run 2")
}

func TestConflictingBranchIsCheckedAlone(t *testing.T) {
	w := newWorld(t)
	w.Push("topic", Files{"README": "ours"})
	w.Push("main", Files{"README": "theirs"})
	w.gateIs(review.Pending, "CI run 1")
	box := w.next(1)
	Equal(t, box.Checkout, box.Commit)
	w.end(box, oneJob(workflow.Passed))
	w.gateIs(review.Passed, "it checked the branch alone")
	// The conflict goes away without a push to the branch.
	w.Push("main", Files{"README": "ours", "b": "x"})
	w.gateIs(review.Pending, "CI run 2")
}

func TestRunOfAnEarlierReleaseCountsOnlyForAFastForward(t *testing.T) {
	w := newWorld(t)
	w.Push("topic", Files{"a": "x"})
	w.gateIs(review.Pending, "CI run 1")
	w.end(w.next(1), oneJob(workflow.Passed))
	old := w.runs()[0]
	old.Tree = ""
	w.Check(state.WriteJSON(w.ci.queue("acme").path(1, ".json"), old))
	w.restart()
	w.gateIs(review.Passed, "run 1 passed")
	w.Push("main", Files{"b": "x"})
	w.gateIs(review.Pending, "CI run 2")
}

func TestAwaitedRunGoesFirstAndIsNotReplaced(t *testing.T) {
	w := newWorld(t)
	w.push("a", Files{"a": "x"})
	w.push("b", Files{"b": "x"})
	running := w.next(1)
	w.Push("topic", Files{"c": "x"})
	r, ahead := w.review(), w.Commit(w.Tip(forge.Heads+"main"), Files{"d": "x"})
	progress, verdict := make(chan string, 2), make(chan string)
	go func() {
		checks, err := w.ci.Await(w.Context(), r, ahead, func(step string) { progress <- step })
		verdict <- fmt.Sprint(checks, err)
	}()
	Equal(t, <-progress, "CI run 3 is queued: follow it with `dim ci log acme 3 -f`")
	w.gateIs(review.Pending, "CI has not checked the merge with main")
	w.end(running, oneJob(workflow.Passed))
	box := w.next(3)
	Equal(t, box.Target, ahead)
	w.end(box, oneJob(workflow.Passed))
	Equal(t, <-verdict, "[{CI passed run 3 passed: 1 of 1 jobs ran 3}] <nil>")
	// That verdict is not about the merge with main.
	w.gateIs(review.Pending, "CI run 4")
}

func TestBranchCannotOpenTheGateByDeletingTheWorkflows(t *testing.T) {
	w := newWorld(t)
	w.Push("topic", Files{workflowFile: ""})
	w.gateIs(review.Pending, "CI run 1")
	box := w.next(1)
	Equal(t, box.Definition(), w.Tip(forge.Heads+"main"))
	w.end(box, oneJob(workflow.Passed))
	w.gateIs(review.Passed, "it followed the workflows of main, which this branch changes")
}

func TestRunThatCheckedNothingOpensTheGateOnlyIfExempt(t *testing.T) {
	w := newWorld(t)
	for i, c := range []struct {
		report         workflow.Report
		status, detail string
	}{
		{oneJob(workflow.Skipped), review.Failed, "every job was skipped"},
		{workflow.Report{}, review.Failed, "no workflow starts for this event"},
		{workflow.Report{Exempt: "its paths are left out"}, review.Passed, "its paths are left out"},
	} {
		w.Push("topic", Files{"a": c.detail})
		w.ci.Reviewed(w.Context(), w.review())
		w.end(w.next(i+1), c.report)
		w.gateIs(c.status, c.detail)
	}
}

func TestGateFollowsTheRunner(t *testing.T) {
	w := newWorld(t)
	w.Push("topic", Files{"a": "x"})
	_, err := w.ci.Stop("acme")
	w.Check(err)
	w.gateIs(review.Pending, "waits for `dim ci runner restart acme`")

	w.Check(os.WriteFile(w.Store.RunnerPath("acme"), []byte("{"), 0o600))
	w.gateIs(review.Failed, "CI cannot check it")

	w.Check(w.ci.Disable("acme"))
	Equal(t, len(w.ci.Checks(w.Context(), w.review(), w.Tip(forge.Heads+"main"))), 0)
}

func TestOnlyPushesToProtectedBranchesGetSecrets(t *testing.T) {
	w := newWorld(t)
	w.Check(w.ci.SetSecret(Secret{Project: "acme", Name: "token", Value: []byte("hunter2")}))
	expect := func(number int, secret string) {
		t.Helper()
		box := w.next(number)
		Equal(t, box.Secrets["TOKEN"], secret)
		w.end(box, oneJob(workflow.Passed))
	}
	protect := func(patterns ...string) {
		_, err := w.Store.Protect(w.Repo, patterns)
		w.Check(err)
	}
	rerun := func(number int) {
		_, err := w.ci.Rerun(ID{"acme", number})
		w.Check(err)
	}
	w.push("main", Files{"a": "x"})
	expect(1, "hunter2")
	w.push("topic", Files{"b": "x"})
	expect(2, "")
	w.ci.Pushed(w.Context(), w.Move(forge.Tags+"main", w.Tip(forge.Heads+"topic")))
	expect(3, "")

	// The branch must be protected both when it is pushed and when the run starts.
	protect("topic")
	rerun(2)
	expect(4, "")
	rerun(1)
	expect(5, "")
	w.ci.Reviewed(w.Context(), w.review())
	expect(6, "")
}

func TestSecretsAreMaskedInLogAndReport(t *testing.T) {
	w := newWorld(t)
	w.Check(w.ci.SetSecret(Secret{Project: "acme", Name: "KEY", Value: []byte("first-line\nsecond-line")}))
	w.push("main", Files{"a": "x"})
	box := w.next(1)
	for _, text := range []string{"one first-", "line\ntwo second-line\n"} {
		fmt.Fprint(box.log, text)
	}
	w.end(box, workflow.Report{Jobs: []workflow.Job{{Name: "first-line", Status: workflow.Failed, Detail: "second-line"}}})
	if shown := w.follow(1) + fmt.Sprint(w.runs()); strings.Contains(shown, "-line") || !strings.HasPrefix(shown, "one ") {
		t.Fatalf("the run shows %s", shown)
	}
}

func TestInvalidSecretsAreRefused(t *testing.T) {
	w := newWorld(t)
	for why, secret := range map[string]Secret{
		"invalid secret name":   {"acme", "1ST", []byte("x")},
		"from 1 byte to 64 KiB": {"acme", "BIG", make([]byte, MaxSecret+1)},
		"a secret is text":      {"acme", "RAW", []byte{0xff}},
		"there is no project":   {"absent", "KEY", []byte("x")},
	} {
		w.Fails(w.ci.SetSecret(secret), why)
	}
	w.Fails(w.ci.RemoveSecret(Secret{Project: "acme", Name: "RAW"}), `has no secret "RAW"`)
}
