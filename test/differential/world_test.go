package differential

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"paddock/internal/sys/userns"
	"paddock/test/harness"
)

var (
	//go:embed testdata/start.sh
	startScript string
	//go:embed testdata/observe.sh
	observeScript string
)

// ownBranch is the branch that dabs makes for the worktree.
const ownBranch = "refs/heads/dabs/a"

// A fault is a broken promise. Its kind is a few words that stay the same while
// a sequence shrinks.
type fault struct{ kind, detail string }

// An outcome is what one run of a sequence found.
type outcome struct {
	faults []fault
	// transcript has the steps as shell lines, with dabs's answers as comments.
	transcript []string
	// events name what happened, to show that the sequences reach it.
	events []string
}

// A world is one user, with one repository and at most one place.
type world struct {
	harness.User
	sequence
	outcome
	root string

	// node and folder are the place's. Without a place, both are empty.
	node, folder string
	// base is the branch that the worktree was cut from.
	base string
	// atCopy has the files on which a copy and its origin last agreed.
	atCopy   files
	copiedAt time.Time

	// standing is set while the box "b" runs.
	standing bool
	// private has the commits that only a box has been seen to reach.
	private commits
	// borrowed has the host's commits that a box's own refs may stand on.
	borrowed commits
	// detour is set when the last box ended away from the worktree's HEAD.
	detour *detour

	// seen is the host's state, if nothing has run since it was read.
	seen *state
	// shown is the last step's answer, if that was a look.
	shown *answer
	// trashed is set while the place is in the trash.
	trashed *trashed
	// squashes has the commit that each of dabs's squashes stands for.
	squashes map[string]string
	// over is set when the user has met a limit that the manual states, after
	// which no more is promised.
	over bool
}

// state is what plain Git sees on the host.
type state struct{ checkout, place view }

func (s state) commits() commits { return union(s.checkout.commits, s.place.commits) }

// prepare makes the folder that each world of a flavour starts as a copy of.
func prepare(t *testing.T, flavour string) string {
	user := harness.User{TB: t, Dir: t.TempDir()}
	user.Run("sh", "-ec", startScript, "start.sh", flavour)
	return user.Dir
}

// run takes a sequence's steps until one of them finds a fault.
func run(t *testing.T, s sequence, prepared string) outcome {
	root, err := os.MkdirTemp("", "sequence")
	w := &world{sequence: s, root: root, squashes: map[string]string{}}
	w.User = harness.User{TB: t, Home: filepath.Join(root, "home"), Dir: filepath.Join(root, "project")}
	w.Check(err)
	defer w.close()
	w.Check(os.CopyFS(root, os.DirFS(prepared)))
	// The copy's files have other inodes and times than its index says.
	w.Run("git", "update-index", "--refresh")
	w.record(". ./start.sh " + s.flavour)
	for _, next := range s.steps {
		w.take(next)
		if len(w.faults) > 0 {
			return w.outcome
		}
	}
	w.collectPrivate()
	return w.outcome
}

func (w *world) close() {
	if w.standing {
		w.Check(harness.RemoveNodes(w.Home))
	}
	w.Check(userns.RemoveAll(w.root))
}

// take passes over a step that has nothing to act on.
func (w *world) take(s step) {
	shown := w.shown
	w.shown = nil
	switch {
	case w.over:
	case s.does == inCheckout:
		w.onHost(w.Dir, s, "%s")
	case s.does == restore && w.trashed != nil:
		w.restore()
	case w.trashed != nil:
	case s.does == inPlace:
		w.onHost(w.folder, s, `(cd "$(dabs cd `+w.node+`)"; %s)`)
	case s.does == cut:
		w.cut()
	case s.does == boot:
		w.boot()
	case s.does == inBox:
		w.inBox(s.lines)
	case s.does == look:
		w.look(s.flags)
	case s.does == land && w.place == copied:
		w.landCopy(shown)
	case s.does == land:
		w.landWorktree(s.flags, shown)
	case s.does == remove:
		w.remove(s.flags)
	}
}

func (w *world) failf(kind, format string, args ...any) {
	if !slices.Contains(strings.Split(*overlook, ","), kind) {
		w.faults = append(w.faults, fault{kind, fmt.Sprintf(format, args...)})
	}
}

// expectNone is a fault if there are any names.
func (w *world) expectNone(kind, what string, names []string) {
	if len(names) > 0 {
		w.failf(kind, "%s: %s", what, strings.Join(names, ", "))
	}
}

func (w *world) record(line string) { w.transcript = append(w.transcript, line) }

func (w *world) count(event string) { w.events = append(w.events, event) }

// An answer is what a program printed.
type answer struct {
	stdout, stderr string
	failed         bool
}

func (a answer) text() string { return a.stdout + a.stderr }

func (w *world) ask(cmd *exec.Cmd) answer {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	var exit *exec.ExitError
	if !errors.As(err, &exit) {
		w.Check(err)
	}
	return answer{stdout.String(), stderr.String(), err != nil}
}

// dabs runs and records a command.
func (w *world) dabs(args ...string) answer {
	w.seen = nil
	said := w.ask(w.Command(append([]string{"dabs"}, args...)...))
	w.record("dabs " + strings.Join(args, " "))
	if slices.Contains(args, "--json") {
		w.comment(said.stderr + strings.Join(strings.Fields(said.stdout), " "))
	} else {
		w.comment(said.text())
	}
	return said
}

func (w *world) comment(text string) {
	for line := range strings.Lines(text) {
		w.record("  # " + strings.TrimSuffix(line, "\n"))
	}
}

// onHost runs the user's own lines. What they drop, the user has dropped.
func (w *world) onHost(dir string, s step, format string) {
	w.seen = nil
	cmd := w.Command("sh", "-c", s.script())
	cmd.Dir = dir
	cmd.Env = append(cmd.Env, "GIT_EDITOR=true")
	w.ask(cmd)
	for _, line := range s.lines {
		w.record(fmt.Sprintf(format, line))
	}
	if !slices.Contains(s.lines, prune) || w.trashed != nil || len(w.borrowed) == 0 {
		return
	}
	if len(w.borrowed.without(w.observe().commits())) > 0 {
		w.count("ended at a limit: history was pruned from under a box's own refs")
		w.over = true
	}
}

// observe returns the host's state.
func (w *world) observe() state {
	if w.seen != nil {
		return *w.seen
	}
	script := observeScript + "exec 2>&1; observe checkout print_history print_checkout\n"
	hasPlace := w.folder != "" && w.trashed == nil
	if hasPlace {
		script += `cd "$0" && observe place print_history print_checkout`
	}
	output := w.ask(w.Command("sh", "-c", script, w.folder)).stdout
	views := parseViews(output)
	now := state{views["checkout"], views["place"]}
	var err error
	now.checkout.files, err = readFiles(w.Dir)
	w.Check(err)
	if hasPlace {
		now.place.files, err = readFiles(w.folder)
		w.Check(err)
	}
	if now.checkout.damaged || now.place.damaged {
		w.failf("damaged repository", "on the host, Git says: %s", complaints(output))
	}
	w.seen = &now
	// Once the host has a commit, it is the user's to drop.
	w.private = w.private.without(now.commits())
	return now
}

func complaints(output string) string {
	var lines []string
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "fatal:") || strings.HasPrefix(line, "error:") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, "; ")
}

// expectUnchanged compares the host's refs, indexes and files with before.
func (w *world) expectUnchanged(kind string, before state) {
	after := w.observe()
	w.expectNone(kind, "changed in the checkout", before.checkout.differences(after.checkout))
	w.expectNone(kind, "changed in the place", before.place.differences(after.place))
}

// expectNoClearText looks for the filtered file's own words in the user's history.
func (w *world) expectNoClearText() {
	if w.flavour != "filter" {
		return
	}
	patches := w.Run("git", "log", "--all", "--full-history", "-m", "--patch", "--format=", "--", "secret")
	if strings.Contains(patches, "\n+clear") {
		w.failf("clear text in history", "a commit has the file secret unfiltered")
	}
}

func (w *world) cut() {
	before := w.observe()
	said := w.dabs("recipe", "wt", "--name", "a")
	if said.failed {
		w.failf("command failed", "no worktree was cut")
		return
	}
	w.node, w.base = "a", before.checkout.branch
	w.folder = filepath.Join(w.Home, ".dabs/nodes/a/held/worktree")
}
