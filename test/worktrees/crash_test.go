package worktrees_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"paddock/test/harness"
)

const killings = 16

func crowdedWorld(t *testing.T) world {
	t.Parallel()
	w := newWorld(t, t.TempDir())
	t.Cleanup(w.close)
	w.sh(w.project, `for d in $(seq 20); do mkdir d$d; for f in $(seq 10); do echo $d $f >d$d/$f; done; done; git add .; git commit -qm many`)
	return w
}

func (w world) timed(args ...string) time.Duration {
	start := time.Now()
	w.dabs(args...)
	return time.Since(start)
}

// killed kills dabs after a while, and waits until the git that it ran has ended too.
func (w world) killed(after time.Duration, args ...string) {
	w.killedWhen(func() { time.Sleep(after) }, args...)
}

func (w world) killedWhen(wait func(), args ...string) {
	cmd := w.command(w.project, append([]string{"dabs"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	w.check(cmd.Start())
	wait()
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	harness.Eventually(func() bool {
		return !strings.Contains(w.sh("/", "cat /proc/[0-9]*/stat 2>/dev/null | awk '$3 != \"Z\" {print \"<\" $5 \">\"}'"), fmt.Sprintf("<%d>", cmd.Process.Pid))
	})
}

// listed checks that nodes, branches and registrations agree once a command has
// repaired what a kill left, and returns the places.
func (w world) listed() (places []string) {
	w.t.Helper()
	w.dabs("rm", "--inactive")
	nodes, err := harness.ListNodes(w.home)
	w.check(err)
	var worktrees []string
	for _, n := range nodes {
		if n.Kind == "worktree" {
			worktrees = append(worktrees, n.ID)
		}
		if n.Kind != "project" {
			places = append(places, n.ID)
		}
	}
	slices.Sort(worktrees)
	branches := strings.Fields(w.sh(w.project, "git for-each-ref --format='%(refname:lstrip=3)' refs/heads/dabs"))
	registered := strings.Fields(w.sh(w.project, "LC_ALL=C ls .git/worktrees 2>/dev/null || :"))
	folders, _ := os.ReadDir(w.home + "/.dabs/nodes")
	if !slices.Equal(worktrees, branches) || !slices.Equal(worktrees, registered) || len(folders) != len(nodes) {
		w.t.Fatalf("nodes %v, branches %v, registrations %v, folders %v", nodes, branches, registered, folders)
	}
	return places
}

func TestKillWhileMakingAPlace(t *testing.T) {
	for recipe, folder := range map[string]string{"wt": "worktree", "scratch": "work"} {
		t.Run(recipe, func(t *testing.T) {
			w := crowdedWorld(t)
			whole := w.timed("recipe", recipe, "--name", "p")
			for i := range time.Duration(killings) {
				w.dabs("rm", "p", "-y", "--purge")
				w.killed(whole*i/killings, "recipe", recipe, "--name", "p")
				// The name is free again, unless the place was finished.
				w.mayRefuse([]string{"in use"}, "recipe", recipe, "--name", "p")
				if places := w.listed(); len(places) != 1 {
					t.Fatalf("places: %v", places)
				}
				w.sh(w.project, "diff -r -x .git . $HOME/.dabs/nodes/p/held/"+folder)
			}
		})
	}
}

func TestKillWhileRemovingOrRestoring(t *testing.T) {
	w := crowdedWorld(t)
	w.dabs("recipe", "wt", "--name", "w")
	w.dabs("recipe", "--yes", "wtbox", "--worktree", "w", "-ec", "echo c >c; git add c; git commit -qm c; rm -r d1; echo e >d2/1; echo key >.env")
	files := w.sh(w.checkout("w"), describeFiles)
	rm, restore := []string{"rm", "w", "-y", "--force"}, []string{"restore", "w"}
	removing, restoring := w.timed(rm...), w.timed(restore...)
	for i := range time.Duration(2 * killings) {
		if i%2 == 0 {
			w.killed(removing*i/(2*killings), rm...)
		} else {
			w.dabs(rm...)
			w.killed(restoring*i/(2*killings), restore...)
		}
		places, trashed := w.listed(), w.trashed()
		if len(places)+len(trashed) != 1 {
			t.Fatalf("round %d: listed %v, in the trash %v", i, places, trashed)
		} else if len(trashed) == 1 {
			w.dabs(restore...)
		}
		if now := w.sh(w.checkout("w"), describeFiles); now != files {
			t.Fatalf("round %d: the worktree was:\n%s\nand is:\n%s", i, files, now)
		}
	}
}

// A node that is back on record, but still empty, must not hide its own entry.
func TestKillAsARestoreBegins(t *testing.T) {
	w := crowdedWorld(t)
	w.dabs("recipe", "wt", "--name", "w")
	w.sh(w.checkout("w"), "echo precious >precious")
	for range killings / 2 {
		w.dabs("rm", "w", "-y", "--force")
		w.killedWhen(func() {
			for deadline := time.Now().Add(harness.Patience); time.Now().Before(deadline); {
				if _, err := os.Lstat(w.home + "/.dabs/nodes/w/dabs-node.json"); err == nil {
					return
				}
			}
		}, "restore", "w")
		if len(w.listed()) == 0 {
			w.dabs("restore", "w")
		}
		w.sh(w.checkout("w"), "grep precious precious")
	}
}

// The next command that changes things finishes what the box of a killed dabs had done.
func TestKillUnderALiveMount(t *testing.T) {
	w := crowdedWorld(t)
	cmd := w.command(w.project, "dabs", "recipe", "--yes", "sh", "-ec",
		"echo precious >a.txt; git stash -q; git commit -q --allow-empty -m last; git init -q new; git -C new config core.pager x; echo; sleep 600")
	stdout, err := cmd.StdoutPipe()
	w.check(err)
	w.check(cmd.Start())
	_, err = stdout.Read(make([]byte, 1))
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	w.check(err)
	if !harness.Eventually(func() bool { return strings.Contains(w.dabs("ls", "--all"), "gone") }) {
		t.Fatal("the box lives on")
	}
	w.dabs("rm", "--inactive")
	w.sh(w.project, `git log -1 | grep last; git show $(git branch --list 'dabs/*stash*'):a.txt | grep precious; ! grep pager new/.git/config`)
}

func TestManyAgentsAtOnce(t *testing.T) {
	w := crowdedWorld(t)
	const agents = 10
	var group sync.WaitGroup
	for i := range agents {
		group.Go(func() {
			text := fmt.Sprintf(`dabs recipe wt --name w%d; dabs recipe -y wtbox --worktree w%[1]d -ec 'echo >f%[1]d; git add .; git commit -qm x'
dabs rm w%[1]d -y --force; dabs restore w%[1]d`, i)
			if output, err := w.command(w.project, "sh", "-ec", text).CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
	group.Wait()
	for _, name := range w.listed() {
		w.dabs("land", name, "--yes")
	}
	w.dabs("rm", "--clean-worktrees")
	if left, landed := w.listed(), strings.Fields(w.sh(w.project, "git ls-files 'f*'")); len(left) > 0 || len(landed) != agents {
		t.Fatalf("left %v, landed %v", left, landed)
	}
}
