package faults

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"paddock/test/harness"
)

// A killer sends SIGKILL to one process at a random moment of each step.
type killer struct {
	harness.User
	random *rand.Rand
	took   map[string]time.Duration // by each step, undisturbed
	kills  map[string]int
	story  []string // the kills and repairs so far
}

func newKiller(t *testing.T) *killer {
	k := &killer{newUser(t, t.TempDir()), rand.New(rand.NewPCG(3, 4)), map[string]time.Duration{}, map[string]int{}, nil}
	t.Cleanup(k.report)
	return k
}

// report says what led up to a failure, which another run is unlikely to repeat.
func (k *killer) report() {
	k.Logf("killed: %v", k.kills)
	if !k.Failed() {
		return
	}
	left, _ := k.Try("sh", "-c", "cd ~/.dabs; find nodes trash -maxdepth 4 | tail -n 200; tail -v nodes/*/dabs-node.json; true")
	k.Logf("the last events:\n%s\nthe state:\n%s", strings.Join(k.story[max(0, len(k.story)-20):], "\n"), left)
}

func (k *killer) total() (sum int) {
	for _, count := range k.kills {
		sum += count
	}
	return sum
}

func roleOf(arguments string) string {
	for _, role := range []string{"paddock-init", "paddock-supervisor", "controller"} {
		if strings.Contains(arguments, role) {
			return strings.TrimPrefix(role, "paddock-")
		}
	}
	return "command"
}

// step reports whether the command acknowledged its work. A step's first run only times it.
func (k *killer) step(name string, argv ...string) bool {
	k.Helper()
	span, timed := k.took[name]
	if !timed {
		start := time.Now()
		k.Run(argv...)
		k.took[name] = time.Since(start)
		return true
	}
	cmd := k.Command(argv...)
	k.Check(cmd.Start())
	time.Sleep(time.Duration(k.random.Float64() * float64(span)))
	running := processes()
	if pids := slices.Sorted(maps.Keys(running)); len(pids) > 0 {
		if pid := pids[k.random.IntN(len(pids))]; syscall.Kill(pid, syscall.SIGKILL) == nil {
			k.kills[roleOf(running[pid])]++
			k.story = append(k.story, fmt.Sprintf("during %v, killed %q", argv, running[pid]))
		}
	}
	hung := time.AfterFunc(time.Minute, func() { k.Errorf("%v hangs after a kill: %v ran, and now %v", argv, running, processes()) })
	defer hung.Stop()
	return cmd.Wait() == nil
}

// finish repeats a command that was cut short, as its user would.
func (k *killer) finish(name string, done func() bool, argv ...string) {
	k.Helper()
	if acknowledged := k.step(name, argv...); !done() {
		if acknowledged {
			k.Fatalf("%v succeeded without its effect", argv)
		}
		k.Run(argv...)
	}
}

// hasNode looks after a prune, which repairs what a kill left and removes no node of its own accord.
func (k *killer) hasNode(id string) bool {
	said, err := k.Command("dabs", "prune").CombinedOutput()
	k.story = append(k.story, fmt.Sprintf("looking for %s, prune said %q", id, said))
	k.Check(err)
	nodes, err := harness.ListNodes(k.Home)
	k.Check(err)
	return slices.ContainsFunc(nodes, func(n harness.ListedNode) bool { return n.ID == id })
}

func (k *killer) inMain(file string) bool {
	_, err := k.Try("git", "cat-file", "-e", "main:"+file)
	return err == nil
}

func commitScript(file string) string {
	return fmt.Sprintf("echo work >%[1]s && git add %[1]s && git commit -qm %[1]s", file)
}

func TestKillsAroundAWorktree(t *testing.T) {
	k := newKiller(t)
	k.Write("dabs.yaml", recipes+"  place: {sources: [{worktree: .}]}\n")
	k.Run("git", "commit", "-qam", "Add a recipe")
	for round := 0; k.total() < scaled(15, 500); round++ {
		place, file := fmt.Sprint("place", round), fmt.Sprint("file", round)
		if !k.step("cut", "dabs", "recipe", "place", "--name", place) {
			_, _ = k.Try("dabs", "rm", "-y", "--force", place)
			k.Run("dabs", "recipe", "place", "--name", place)
		}
		box := place + "-box"
		k.step("boot", "dabs", "recipe", "tree", "--worktree", place, "--no-command", "--name", box)
		committed := k.step("commit", "dabs", "exec", box, commitScript(file))
		if k.hasNode(box) {
			k.finish("remove box", func() bool { return !k.hasNode(box) }, "dabs", "rm", "-y", box)
		}
		if committed {
			k.finish("remove", func() bool { return !k.hasNode(place) }, "dabs", "rm", "-y", "--force", place)
			k.finish("restore", func() bool { return k.hasNode(place) }, "dabs", "restore", place)
			k.finish("land", func() bool { return k.inMain(file) }, "dabs", "land", place, "--yes")
		}
		k.Run("dabs", "rm", "-y", "--force", place)
		expectNothingRunning(k.User)
		if left := k.Run("git", "for-each-ref", "refs/heads/dabs") + k.Run("git", "status", "--porcelain"); left != "" {
			t.Fatalf("round %d left the repository with %s", round, left)
		}
	}
	k.Run("git", "fsck", "--no-dangling")
}

// statusOf is empty for a task that does not exist.
func (k *killer) statusOf(task string) string {
	var info struct{ Task struct{ Status string } }
	output, _ := k.Try("dabs", "info", "--json", task)
	_ = json.Unmarshal([]byte(output), &info)
	return info.Task.Status
}

// revive brings a task to work, from wherever a kill has left it.
func (k *killer) revive(task string, run []string) {
	if status := k.statusOf(task); status == "preparing" {
		k.Fatalf("%s is preparing, and no command is at work on it", task)
	}
	if !k.hasNode(task) {
		k.Run(run...)
	}
	// A box whose boot was killed takes a moment to end.
	works := harness.Eventually(func() bool {
		k.Run("dabs", "resume", task)
		_, err := k.Try("dabs", "exec", task, "true")
		return err == nil && k.statusOf(task) == "working"
	})
	if !works {
		k.Fatalf("%s is %s after a resume", task, k.statusOf(task))
	}
}

func TestKillsAroundATask(t *testing.T) {
	k := newKiller(t)
	k.Write("dabs.yaml", recipes+`  job: {image: shell, command: [sh, -c, 'echo started $$; exec sleep 600'], sources: [{mount: ., path: /work}]}`+"\n")
	k.Run("git", "commit", "-qam", "Add a recipe")
	for round := 0; k.total() < scaled(12, 400); round++ {
		task := fmt.Sprintf("task%04d", round)
		run := []string{"dabs", "run", "job", "--name", task, "--detach"}
		k.step("run", run...)
		k.revive(task, run)
		if !harness.Eventually(func() bool { return strings.Contains(k.Run("dabs", "logs", task), "started") }) {
			t.Fatalf("%s printed nothing", task)
		}
		k.Run("dabs", "exec", task, commitScript(task))

		k.finish("stop", func() bool { return k.statusOf(task) == "stopped" }, "dabs", "stop", task)
		printed := k.Run("dabs", "logs", task)
		k.step("resume", "dabs", "resume", task)
		k.revive(task, run)
		k.finish("remove", func() bool { return !k.hasNode(task) }, "dabs", "rm", "-y", "--force", task)
		k.finish("restore", func() bool { return k.hasNode(task) }, "dabs", "restore", task)
		if now := k.Run("dabs", "logs", task); printed == "" || !strings.HasPrefix(now, printed) {
			t.Fatalf("the log of %s was %q, and is %q", task, printed, now)
		}
		k.finish("land", func() bool { return k.inMain(task) }, "dabs", "land", task, "--yes")
		k.Run("dabs", "rm", "-y", "--force", task)
		expectNothingRunning(k.User)
		if left := k.Run("git", "for-each-ref", "refs/heads/dabs") + k.Run("git", "status", "--porcelain"); left != "" {
			t.Fatalf("round %d left the repository with %s", round, left)
		}
	}
}

func TestKillsAroundAWorkspace(t *testing.T) {
	k := newKiller(t)
	k.Run("dim", "project", "create", "acme", "--root", "app", "--url", k.Dir, "--protect", "main")
	url := k.Run("dim", "repo", "url", "acme", "app")
	for round := 0; k.total() < scaled(15, 500); round++ {
		name := fmt.Sprint("w", round)
		// Whatever a kill left, one of these brings the workspace back.
		revive := func() {
			if _, err := k.Try("dim", "run", name, "git", "fetch"); err != nil {
				if _, err := k.Try("dim", "workspace", "start", name); err != nil {
					k.Run("dim", "workspace", "create", "acme", name)
				}
			}
		}
		k.step("create", "dim", "workspace", "create", "acme", name)
		revive()
		k.Run("dim", "exec", name, "--", "sh", "-c", commitScript(name))
		k.step("stop", "dim", "workspace", "stop", name)
		k.step("start", "dim", "workspace", "start", name)
		revive()
		push := []string{"dim", "exec", name, "--", "git", "push", "-o", "review", "origin", "HEAD:refs/heads/" + name}
		if !k.step("push", push...) {
			revive()
			k.Run(push...)
		}
		r := reviewOf(k.User, name)
		if r.Number == 0 {
			t.Fatalf("round %d: the push was acknowledged, and has no review", round)
		}
		number := fmt.Sprint(r.Number)
		if approve := []string{"dim", "review", "approve", "acme", number, "--commit", r.Head}; !k.step("approve", approve...) {
			k.Run(approve...)
		}
		k.finish("merge", func() bool { return reviewOf(k.User, name).State == "merged" }, "dim", "review", "merge", "acme", number)
		k.finish("discard", func() bool {
			return len(harness.Decode[[]struct{}](k.User, "dim", "workspace", "list")) == 0
		}, "dim", "workspace", "discard", name, "--yes")
		k.Run("dim", "x", "git", "pull", "-q", url, "main")
		if !k.inMain(name) {
			t.Fatalf("round %d: the merge is lost", round)
		}
	}
	expectNothingRunning(k.User)
}
