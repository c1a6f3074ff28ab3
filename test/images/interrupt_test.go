package images

import (
	"bufio"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"paddock/test/images/fixture"
)

func interrupt(p *project, cmd *exec.Cmd) {
	p.Helper()
	check(p.T, cmd.Process.Signal(syscall.SIGINT))
	_ = cmd.Wait()
	if status := cmd.ProcessState.ExitCode(); status != 130 {
		p.Errorf("exit status %d after Ctrl-C", status)
	}
	p.isTidy()
}

func TestPullInterrupted(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	p := newProject(t, r.host+"/base:1")
	for _, args := range [][]string{{"build", "box"}, {"recipe", "--yes", "box", "true"}} {
		halfway := make(chan struct{})
		r.onLayer(func(w http.ResponseWriter, request *http.Request, blob []byte) {
			sendHalf(w, blob)
			close(halfway)
			<-request.Context().Done()
		})
		cmd := p.command(args...)
		check(t, cmd.Start())
		<-halfway
		interrupt(p, cmd)
	}
	r.intercept(nil)
	p.prints("echo $FROM_BASE", "yes")
}

func TestBuildInterrupted(t *testing.T) {
	t.Parallel()
	p := newProject(t, "{dockerfile: Dockerfile}")
	p.write("Dockerfile", "FROM "+newRegistry(t).host+"/base:1\nRUN touch /half; echo wait$((1+1)); sleep 600\n")
	cmd := p.command("build", "box")
	lines := bufio.NewScanner(fixture.Must(cmd.StderrPipe()))
	check(t, cmd.Start())
	for lines.Scan() && !strings.Contains(lines.Text(), "wait2") {
	}
	interrupt(p, cmd)
	if layers := p.stored("layers"); len(layers) != 1 {
		t.Errorf("the store has %q, not just the base", layers)
	}
}

func TestKillAtAnyMoment(t *testing.T) {
	t.Parallel()
	p := newProject(t, "{dockerfile: Dockerfile}")
	p.write("Dockerfile", "FROM "+newRegistry(t).host+"/base:1\nCOPY Dockerfile /copied\nRUN cp /bin/busybox /big\nRUN cmp /big /bin/busybox && echo whole > /mark\n")
	began := time.Now()
	p.dabs("build", "box")
	whole, moments := time.Since(began), rand.New(rand.NewPCG(1, 2))
	for range 8 {
		for _, args := range [][]string{{"prune"}, {"build", "box"}} {
			cmd := p.command(args...)
			check(t, cmd.Start())
			kill := time.AfterFunc(time.Duration(moments.Float64()*float64(whole)), func() { _ = cmd.Process.Kill() })
			_ = cmd.Wait()
			kill.Stop()
		}
		p.prints("test -s /copied && cat /mark", "whole")
	}
	p.dabs("prune")
	if left := p.stored("[lnst]*s"); len(left) > 0 {
		t.Errorf("a prune left %q", left)
	}
	p.isTidy()
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can mount a small disk")
	}
	p := newProject(t, newRegistry(t).host+"/base:1")
	cmd := p.command()
	cmd.Path, cmd.Args = "/bin/sh", []string{"sh", "-c",
		`mount -t tmpfs -o size=500k tmpfs ~ && ! dabs build box 2>&1 && ls ~/.dabs/store/tmp | wc -l && mount -o remount,size=50m ~ && dabs build box`}
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if output := stdoutOf(t, cmd); !strings.Contains(output, "is full: free some space there, for example with: dabs prune\n0\n") {
		t.Errorf("got:\n%s", output)
	}
}
