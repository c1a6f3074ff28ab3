// Package conformance is the suite that every driver passes.
package conformance

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"paddock/internal/driver"
	"paddock/internal/net/policy"
	"paddock/internal/sys/tarball"
)

// Run tests a target, with an image that has a POSIX shell, its tools and busybox.
// A target may refuse a feature, but never ignore it.
func Run(t *testing.T, target driver.Target, image driver.Image) {
	for name, check := range map[string]func(subject){
		"Lifecycle":       lifecycle,
		"Lingering":       lingering,
		"Statuses":        statuses,
		"Streams":         streams,
		"TerminalFilter":  terminalFilter,
		"TerminalSession": terminalSession,
		"Settings":        settings,
		"GitConfig":       gitConfig,
		"Mounts":          mounts,
		"Signals":         signals,
		"OneMachine":      oneMachine,
		"Transfer":        transfer,
		"Persistent":      persistent,
		"Warm":            warmState,
		"Loopback":        loopback,
		"HostPorts":       hostPorts,
		"Ports":           ports,
		"EgressList":      egressList,
		"EgressTraffic":   egressTraffic,
		"ProcessLimit":    processLimit,
		"MemoryLimit":     memoryLimit,
		"Foreground":      foregroundProcess,
		"Detached":        detachedProcess,
		"Attach":          attachLater,
		"Replay":          replay,
		"Send":            send,
		"Agent":           agent,
		"UnreadKeys":      unreadKeys,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ref := driver.Ref{Instance: "conformance-" + strings.ToLower(rand.Text()[:12]), Dir: filepath.Join(t.TempDir(), "box")}
			s := subject{t, target, driver.Spec{Ref: ref, Image: image, Workdir: "/work", Network: policy.New(policy.None)}}
			t.Cleanup(func() { s.must(target.Remove(ref)) })
			check(s)
		})
	}
}

// A subject is a target and the spec of one box.
type subject struct {
	*testing.T
	driver driver.Target
	spec   driver.Spec
}

func (s subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s subject) boot() driver.Booted {
	s.Helper()
	box, err := s.driver.Boot(s.Context(), s.spec)
	s.must(err)
	s.Cleanup(box.Close)
	return box
}

// bootUnlessRefused is boot for a feature that a target may lack. It returns nil
// after a proper refusal: Check and Boot give the same reason, which matches the
// pattern that names the feature, and no box runs.
func (s subject) bootUnlessRefused(feature string) driver.Booted {
	s.Helper()
	refusal := s.driver.Check(s.Context(), s.spec.Needs())
	box, err := s.driver.Boot(s.Context(), s.spec)
	if err == nil {
		s.Cleanup(box.Close)
		if refusal != nil {
			s.Fatalf("Boot took a spec that Check refuses: %v", refusal)
		}
		return box
	}
	// Check contacts no server, and only the server knows whether it can enforce limits.
	_, remote := s.driver.(driver.Syncer)
	refusedThere := remote && strings.Contains(err.Error(), "resource limits cannot be enforced")
	switch {
	case refusal == nil && !refusedThere:
		s.Fatalf("Boot failed on a spec that Check takes: %v", err)
	case refusal != nil && !strings.Contains(err.Error(), refusal.Error()):
		s.Fatalf("Check refuses with %q, and Boot with %q", refusal, err)
	case !regexp.MustCompile(feature).MatchString(err.Error()):
		s.Fatalf("the refusal %q does not match %q", err, feature)
	}
	s.expectAlive(false)
	s.Logf("refused: %v", err)
	return nil
}

func script(text string) driver.Command { return driver.Command{Argv: []string{"sh", "-c", text}} }

func (s subject) expect(box driver.Box, command driver.Command, wantStatus int, wantOutput string) {
	s.Helper()
	var output strings.Builder
	status, err := driver.Run(s.Context(), box, command, driver.Streams{Out: &output})
	if err != nil || status != wantStatus || output.String() != wantOutput {
		s.Fatalf("%q: status %d, output %q, error %v; want %d, %q", command.Argv, status, &output, err, wantStatus, wantOutput)
	}
}

func (s subject) expectAlive(want bool) {
	s.Helper()
	alive, err := s.driver.Alive(s.spec.Ref)
	_, openErr := s.driver.Open(s.spec.Ref)
	if err != nil || alive != want || errors.Is(openErr, driver.ErrGone) == want {
		s.Fatalf("alive is %v (%v; open: %v), want %v", alive, err, openErr, want)
	}
}

func lifecycle(s subject) {
	s.expectAlive(false)
	box := s.boot()
	s.expectAlive(true)
	box.Close()
	s.expectAlive(false)
	s.must(s.driver.Remove(s.spec.Ref))

	s.spec.Detachable = true
	box = s.boot()
	s.must(box.Detach())
	box.Close()
	reopened, err := s.driver.Open(s.spec.Ref)
	s.must(err)
	s.expect(reopened, script("echo up"), 0, "up\n")
	s.must(s.driver.Remove(s.spec.Ref))
	s.expectAlive(false)
	if _, err := os.Stat(s.spec.Dir); err == nil {
		s.Fatal("the box's folder is left")
	}
	if _, err := driver.Run(s.Context(), reopened, script("true"), driver.Streams{}); !errors.Is(err, driver.ErrGone) {
		s.Fatalf("a command in a removed box gave %v", err)
	}
}

func statuses(s subject) {
	box := s.boot()
	s.expect(box, script("exit 42"), 42, "")
	s.expect(box, script("kill -TERM $$"), 143, "")
	for program, want := range map[string]int{"absent": 127, "/absent": 127, "/etc/passwd": 126} {
		var failure *driver.StartError
		if _, err := driver.Run(s.Context(), box, driver.Command{Argv: []string{program}}, driver.Streams{}); !errors.As(err, &failure) || failure.Status != want {
			s.Errorf("%s gave %v, want a start error with status %d", program, err, want)
		}
	}
}

func streams(s subject) {
	input := bytes.Repeat([]byte("\x00\xff\r\nbinary"), 300_000)
	var stdout, stderr bytes.Buffer
	_, err := driver.Run(s.Context(), s.boot(), script("cat; echo aside >&2"), driver.Streams{In: bytes.NewReader(input), Out: &stdout, Err: &stderr})
	if err != nil || !bytes.Equal(stdout.Bytes(), input) || stderr.String() != "aside\n" {
		s.Fatalf("got %d of %d bytes and %q on stderr: %v", stdout.Len(), len(input), &stderr, err)
	}
}

func settings(s subject) {
	s.spec.Env, s.spec.User = []string{"A=spec", "B=spec"}, "1234"
	box := s.boot()
	command := script(`echo $A $B $C $PWD $(id -u) $(uname -n)`)
	s.expect(box, command, 0, "spec spec /work 1234 "+s.spec.Instance+"\n")
	command.Env, command.Defaults, command.Workdir = []string{"A=command"}, []string{"B=default", "C=default"}, "/tmp"
	s.expect(box, command, 0, "command spec default /tmp 1234 "+s.spec.Instance+"\n")
}

func mounts(s subject) {
	outer, inner := s.TempDir(), s.TempDir()
	s.must(os.WriteFile(inner+"/given", []byte("inner\n"), 0o644))
	s.spec.Mounts = []driver.Mount{{Source: inner, Target: "/work/in", ReadOnly: true}, {Source: outer, Target: "/work"}}
	s.expect(s.boot(), script("cat in/given; echo made >made; ! touch in/refused"), 0, "inner\n")
	if info, err := os.Stat(outer + "/made"); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		s.Fatalf("the box's file is missing or not ours: %v", err)
	}
}

func signals(s subject) {
	box := s.boot()
	for want, interrupt := range map[int]func(chan<- os.Signal, context.CancelFunc){
		5:   func(signals chan<- os.Signal, _ context.CancelFunc) { signals <- syscall.SIGINT },
		137: func(_ chan<- os.Signal, cancel context.CancelFunc) { cancel() },
	} {
		ctx, cancel := context.WithCancel(s.Context())
		forwarded := make(chan os.Signal, 1)
		ready, out := io.Pipe()
		go func() {
			_, _ = ready.Read(make([]byte, 8))
			interrupt(forwarded, cancel)
		}()
		status, err := driver.Run(ctx, box, script("trap 'exit 5' INT; echo; while :; do sleep 0.02; done"), driver.Streams{Out: out, Signals: forwarded})
		if cancel(); err != nil || status != want {
			s.Errorf("status %d (%v), want %d", status, err, want)
		}
	}
}

func gitConfig(s subject) {
	s.spec.GitConfig = "[user]\n\tname = \"O'Neil $HOME\"\n"
	s.expect(s.boot(), script("cat "+driver.GitConfigPath), 0, s.spec.GitConfig)
}

func oneMachine(s subject) {
	box := s.boot()
	s.expect(box, script("mkfifo /tmp/there /tmp/back"), 0, "")
	job := s.detach(box, "job", script("cat /tmp/there >&2; echo answer >/tmp/back"))
	s.expect(box, script("echo question >/tmp/there; cat /tmp/back"), 0, "answer\n")
	s.expectEnd(job, 0, "question\n")
}

func transfer(s subject) {
	box := s.boot()
	s.expect(box, script("mkdir -p a/b; echo deep >a/b/file; ln -s b/file a/link"), 0, "")
	var tar bytes.Buffer
	s.must(box.Archive("a", &tar))
	host := s.TempDir()
	s.must(tarball.Unpack(bytes.NewReader(tar.Bytes()), host, false))
	if content, err := os.ReadFile(host + "/a/link"); string(content) != "deep\n" {
		s.Fatalf("the host got %q: %v", content, err)
	}
	s.must(box.Extract("/tmp/copy", &tar))
	s.expect(box, script("cat /tmp/copy/link"), 0, "deep\n")
}

func persistent(s subject) {
	s.spec.Persistent = true
	box := s.bootUnlessRefused("a persistent box")
	if box == nil {
		return
	}
	s.expect(box, script("echo lasting >/file"), 0, "")
	s.must(s.driver.Stop(s.spec.Ref))
	s.expectAlive(false)
	s.expect(s.boot(), script("cat /file"), 0, "lasting\n")
}

// lingering opens a box in the middle of its boot, as does the command that
// follows a killed one. It must get no answer before the boot has an outcome.
func lingering(s subject) {
	s.spec.Detachable = true
	booted := s.boot()
	opened, err := s.driver.Open(s.spec.Ref)
	s.must(err)
	box, can := opened.(driver.Lingering)
	if !can {
		// Callers then take a box that is alive for a detached one.
		booted.Close()
		s.expectAlive(false)
		return
	}
	answer := make(chan bool, 1)
	go func() { answer <- box.IsDetached() }()
	select {
	case <-answer:
		s.Fatal("IsDetached answered for a box that was still booting")
	case <-time.After(100 * time.Millisecond):
	}
	booted.Close()
	if <-answer {
		s.Fatal("a box whose boot was given up passes for detached")
	}
	s.must(s.driver.Remove(s.spec.Ref))
	s.must(s.boot().Detach())
	if !box.IsDetached() {
		s.Fatal("a detached box passes for abandoned")
	}
}
