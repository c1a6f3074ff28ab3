package boxes

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"paddock/test/harness"
)

func (u user) atOnce(count int, args func(i int) []string) (outputs []string, failures int) {
	outputs = make([]string, count)
	failed := make([]error, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() {
			output, err := u.command(args(i)...).CombinedOutput()
			outputs[i], failed[i] = string(output), err
		})
	}
	group.Wait()
	return outputs, len(slices.DeleteFunc(failed, func(err error) bool { return err == nil }))
}

func TestFiftyBootsAtOnce(t *testing.T) {
	u := newUser(t, "")
	outputs, failures := u.atOnce(50, func(i int) []string { return []string{"recipe", "-y", "sh", "-c", fmt.Sprintf("echo $((%d+1000))", i)} })
	for i, output := range outputs {
		if !strings.Contains(output, fmt.Sprintf("\n%d\n", i+1000)) {
			t.Errorf("boot %d said: %s", i, output)
		}
	}
	if nodes, _ := harness.ListNodes(u.Home); failures > 0 || len(nodes) != 1 {
		t.Fatalf("%d boots failed, and the nodes are %v; want only the project", failures, nodes)
	}
}

func TestOneNameHasOneWinner(t *testing.T) {
	u := newUser(t, "")
	const rivals = 6
	for round := range 5 {
		outputs, failures := u.atOnce(rivals, func(int) []string { return []string{"recipe", "sh", "--no-command", "--name", "prize"} })
		refusals := strings.Count(strings.Join(outputs, ""), `the name "prize" is in use`)
		if failures != rivals-1 || refusals != failures {
			t.Fatalf("round %d: %d failed, want %d:\n%s", round, failures, rivals-1, strings.Join(outputs, ""))
		}
		u.dabs("exec", "prize", "true")
		// The next round races for a name whose holder is inactive.
		u.dabs("rm", "--keep", "prize")
	}
}

// ownDabs copies the binary, so that its processes can be told from other tests'.
func ownDabs(u user) string {
	built, err := exec.LookPath("dabs")
	u.Check(err)
	path := filepath.Join(u.Home, "dabs")
	u.Check(exec.Command("cp", built, path).Run())
	return path
}

// processesOf finds those that run a program or name it among their arguments.
func processesOf(program string) []int {
	found := harness.ProcessesOf(program)
	for pid, arguments := range harness.Processes() {
		if strings.Contains(arguments, program) {
			found[pid] = arguments
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func TestKillAtRandomMoments(t *testing.T) {
	u := newUser(t, "")
	dabs := ownDabs(u)
	u.Write("dabs.yaml", fmt.Sprintf(`recipes:
  job:
    image: shell
    command: [sh, -c, 'mkdir -p /a/b; touch /a/b/c /scratch/d; while :; do sleep 1; done', %s]
    sources: [{mkmount: $NODE_TMP/x, path: /scratch}]
`, dabs))
	command := func(args ...string) *exec.Cmd {
		cmd := u.command(args...)
		cmd.Path = dabs
		return cmd
	}
	start := time.Now()
	u.Check(command("recipe", "job", "--detach", "--name", "victim").Run())
	span := time.Since(start)
	if len(processesOf(dabs)) < 3 {
		t.Fatal("cannot see the box's processes, so would miss leaked ones")
	}
	u.dabs("rm", "-y", "victim")
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 90 {
		args := [][]string{
			{"recipe", "job", "--name", "victim"},
			{"recipe", "job", "--detach", "--name", "victim"},
			{"rm", "-y", "victim"},
		}[round%3]
		if args[0] == "rm" {
			u.Check(command("recipe", "job", "--detach", "--name", "victim").Run())
		}
		victim := command(args...)
		u.Check(victim.Start())
		time.Sleep(time.Duration(random.Float64() * float64(span)))
		u.Check(victim.Process.Kill())
		_ = victim.Wait()
		if !harness.Eventually(func() bool { return u.agreesWith(processesOf(dabs)) }) {
			t.Fatalf("round %d, %v: ls shows %v, but the processes are %v", round, args, u.boxes(), processesOf(dabs))
		}
		if len(u.boxes()) > 0 {
			u.dabs("rm", "-y", "victim")
		} else {
			// A kill before the record was written leaves an empty folder, and a listing deletes nothing.
			u.dabs("prune")
		}
		folders, _ := filepath.Glob(u.Home + "/.dabs/nodes/*")
		mounts, _ := os.ReadFile("/proc/self/mountinfo")
		if !harness.Eventually(func() bool { return len(processesOf(dabs)) == 0 }) || len(folders) != 1 || strings.Contains(string(mounts), u.Home) {
			t.Fatalf("round %d, %v: left %v and the processes %v", round, args, folders, processesOf(dabs))
		}
	}
}

// agreesWith reports whether there are processes just if a box is listed as live.
func (u user) agreesWith(processes []int) bool {
	boxes := u.boxes()
	return (len(boxes) == 1 && boxes[0].State == "live") == (len(processes) > 0)
}

func TestBoxIsGoneAfterItsProcessesDie(t *testing.T) {
	u := newUser(t, "")
	dabs := ownDabs(u)
	boot := u.command("recipe", "sh", "--no-command", "--name", "old")
	boot.Path = dabs
	u.Check(boot.Run())
	u.dabs("exec", "old", "echo precious >/note")
	for _, pid := range processesOf(dabs) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	if !harness.Eventually(func() bool { return u.boxes()[0].State == "gone" }) {
		t.Fatalf("still listed as %v", u.boxes())
	}
	note, err := os.ReadFile(strings.TrimSpace(u.dabs("cd", "old")) + "/box/changes/note")
	if string(note) != "precious\n" {
		t.Fatalf("its file holds %q: %v", note, err)
	}
}

func TestRemoveWhileACommandWrites(t *testing.T) {
	u := newUser(t, "recipes: {w: {image: shell, sources: [{mount: ., path: /work}, {mount: $NODE_HELD, path: /held}]}}")
	u.dabs("recipe", "w", "--no-command", "--name", "busy")
	writer := u.command("exec", "busy", `for job in 1 2 3; do
		(i=0; while :; do i=$(( (i+1) % 500 )); : >/held/$job.$i; : >/tmp/$job.$i; done) & done; touch started; wait`)
	var stderr strings.Builder
	writer.Stderr = &stderr
	u.Check(writer.Start())
	u.awaitFile("started")
	u.dabs("rm", "-y", "busy")
	_ = writer.Wait()
	if _, err := os.Stat(u.Home + "/.dabs/nodes/busy"); err == nil || writer.ProcessState.ExitCode() != 137 {
		t.Fatalf("folder: %v; the exec ended with %v: %s", err, writer.ProcessState, &stderr)
	}
}
