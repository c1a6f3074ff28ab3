package boxes

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func (u user) startRun(name, script string) (*exec.Cmd, *strings.Builder) {
	var stdout strings.Builder
	cmd := u.command("recipe", "-y", "--name", name, "sh", "-c", script)
	cmd.Stdout = &stdout
	u.Check(cmd.Start())
	u.awaitFile(name)
	return cmd, &stdout
}

func TestSignalStopsOnlyItsOwnRun(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		u := newUser(t, "")
		hit, _ := u.startRun("hit", "touch hit; exec sleep 600")
		spared, _ := u.startRun("spared", "touch spared; until [ -e end ]; do sleep 0.02; done")
		u.Check(hit.Process.Signal(signal))
		_ = hit.Wait()
		if boxes := u.boxes(); hit.ProcessState.ExitCode() != 130 || len(boxes) != 1 || boxes[0].ID != "spared" || boxes[0].State != "live" {
			t.Fatalf("after %v: %v, and the boxes are %v", signal, hit.ProcessState, boxes)
		}
		u.Write("end", "")
		u.Check(spared.Wait())
	}
}

func TestSlowTrapFinishes(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		u := newUser(t, "")
		run, stdout := u.startRun("slow", `trap 'sleep 0.3; echo tidied; exit 7' INT TERM HUP; touch slow; while :; do sleep 0.02; done`)
		u.Check(run.Process.Signal(signal))
		_ = run.Wait()
		if run.ProcessState.ExitCode() != 7 || stdout.String() != "tidied\n" || len(u.boxes()) > 0 {
			t.Fatalf("after %v: %v, output %q, boxes %v", signal, run.ProcessState, stdout, u.boxes())
		}
	}
}

func TestKilledExecHangsUpOnItsCommand(t *testing.T) {
	u := newUser(t, "")
	u.dabs("recipe", "sh", "--no-command", "--name", "b")
	client := u.command("exec", "b", `trap 'touch hung-up; exit' HUP; touch started; while :; do sleep 0.02; done`)
	u.Check(client.Start())
	u.awaitFile("started")
	u.Check(client.Process.Kill())
	_ = client.Wait()
	u.awaitFile("hung-up")
	u.dabs("exec", "b", "true")
}
