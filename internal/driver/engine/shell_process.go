package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"paddock/internal/driver"
	"paddock/internal/guest/process"
	"paddock/internal/guest/terminal"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/termfilter"
)

func newRunFile() string { return runDir + "/" + rand.Text() }

// A shellProcess is a foreground command of a shellBox: an exec of the engine.
type shellProcess struct {
	*process.Foreground
	box     shellBox
	pidFile string   // in the box
	master  *os.File // of the terminal that the engine's program has, or nil
}

func (b shellBox) Start(command driver.Command, streams driver.Streams) (driver.Process, error) {
	if command.Name != "" {
		return b.startDetached(command)
	}
	p := &shellProcess{Foreground: process.NewForeground(), box: b, pidFile: newRunFile()}
	note := p.pidFile + ".note"
	prelude, err := b.prelude(command, note)
	if err != nil {
		return nil, err
	}
	// An engine's terminal merges the outputs, and alters what passes.
	var user *terminal.Relay
	if terminal.FileOf(streams.Err) != nil {
		user = terminal.Interactive(streams.In, streams.Out)
	}
	onTerminal := user != nil || command.Terminal != nil
	cmd := b.exec(command.User, b.execFlags(streams.In != nil, onTerminal), "echo $$ >"+p.pidFile+"\n"+prelude+`exec "$@"`, command.Argv...)
	// The engine's program can hang on a container that ends with us, and would hold our outputs open.
	cmd.SysProcAttr = cmp.Or(portable.EndsWithThread(), cmd.SysProcAttr)
	cmd.SysProcAttr.Setsid = true
	finish := func() {}
	if onTerminal {
		finish, err = p.openTerminal(cmd, command.Terminal, streams, user)
	} else {
		cmd.Stdout, cmd.Stderr = termfilter.IfTerminal(streams.Out, nil), termfilter.IfTerminal(streams.Err, nil)
		err = feed(cmd, streams.In)
	}
	if err != nil {
		return nil, fmt.Errorf("connect the command's streams: %w", err)
	}
	go func() {
		err := b.runExec(cmd)
		finish()
		p.End(b.outcome(err, note))
	}()
	return p, nil
}

func (b shellBox) execFlags(hasInput, onTerminal bool) []string {
	switch {
	case onTerminal && b.driver.program == Apple:
		return []string{"--interactive", "--tty"}
	case onTerminal:
		return []string{"--interactive", "--tty", "--detach-keys", "ctrl-^,ctrl-^,ctrl-^"} // the default takes Ctrl-P
	case hasInput:
		return []string{"--interactive"}
	}
	return nil
}

func (b shellBox) runExec(cmd *exec.Cmd) error {
	runtime.LockOSThread() // the program ends with the thread that starts it
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return b.driver.failed("exec", "", err)
	}
	over := make(chan struct{})
	defer close(over)
	go b.killOnceGone(cmd.Process, over)
	return cmd.Wait()
}

// openTerminal gives the engine's program a terminal of its own, so that the box's
// output passes the filter. It follows the user's terminal if there is one, and
// else has the given size. Call finish once the program has ended.
func (p *shellProcess) openTerminal(cmd *exec.Cmd, size *driver.Size, streams driver.Streams, user *terminal.Relay) (finish func(), err error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	p.master, err = terminal.Pollable(master)
	if err != nil {
		return nil, errors.Join(err, slave.Close())
	}
	// Keys may come before the program has done this itself, and would be echoed twice.
	_, _ = term.MakeRaw(int(slave.Fd()))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr.Setctty = true
	screen := terminal.Screen(streams.Out)
	if user != nil {
		screen = user.Screen
		_ = p.Resize(user.Size())
		user.Start(p.master, p)
	} else {
		_ = p.Resize(*size)
		terminal.Feed(p.master, streams.In)
	}
	output := process.StartOutput(p.master, screen)
	return func() {
		output.Finish()
		_ = slave.Close()
		_ = p.master.Close()
		user.Release()
	}, nil
}

// Resize implements driver.Process. The engine's program passes the size on.
func (p *shellProcess) Resize(size driver.Size) error {
	switch {
	case p.HasEnded():
		return driver.ErrEnded
	case p.master == nil:
		return driver.ErrNoTerminal
	}
	return terminal.Resize(p.master, size)
}

func (p *shellProcess) Signal(signal syscall.Signal) error {
	if p.HasEnded() {
		return driver.ErrEnded
	}
	// By name, since macOS numbers some of them differently. The command may not have started yet.
	const script = `for try in 1 2 3 4 5; do [ -s "$2" ] && break; sleep 1; done; read -r pid <"$2" && { kill "-$1" "-$pid" 2>/dev/null || kill -s "$1" "$pid"; }`
	return p.box.runQuietly(p.box.exec("0", nil, script, strings.TrimPrefix(unix.SignalName(signal), "SIG"), p.pidFile))
}

// killOnceGone ends an exec that outlasts its container, as Docker's can for ever.
func (b shellBox) killOnceGone(client *os.Process, over <-chan struct{}) {
	// The second look leaves it time for the last output.
	for gone := false; ; {
		select {
		case <-over:
			return
		case <-time.After(time.Second):
		}
		if gone {
			_ = client.Kill()
			return
		}
		alive, err := b.driver.Alive(b.ref)
		gone = err == nil && !alive
	}
}

// feed gives a command its input, without making Wait wait for the end of that.
func feed(cmd *exec.Cmd, input io.Reader) error {
	if _, isFile := input.(*os.File); isFile || input == nil {
		cmd.Stdin = input
		return nil
	}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		go func() {
			_, _ = io.Copy(pipe, input)
			_ = pipe.Close()
		}()
	}
	return err
}

// outcome tells a command's status from the engine's own failure, and from a refusal in note.
func (b shellBox) outcome(err error, note string) (int, error) {
	var exit *exec.ExitError
	if !errors.As(err, &exit) {
		return 0, err
	}
	status := exit.ExitCode()
	if status == 126 || status == 127 {
		if said, _ := b.exec("0", nil, "cat "+note).Output(); len(said) > 0 {
			return status, &driver.StartError{Status: status, Message: string(said)}
		}
	}
	// runsc gives 128 for a sandbox that was killed, before the engine knows of that.
	if (status == 128 || status < 0) && b.driver.runtime == GVisorRuntime {
		if _, err := b.driver.ask(context.Background(), queryTimeout, "exec", b.Container, "/bin/sh", "-c", ":"); errors.As(err, new(failure)) {
			return process.Killed, driver.ErrGone
		}
	}
	if alive, err := b.driver.Alive(b.ref); err != nil || !alive {
		return status, cmp.Or(err, driver.ErrGone)
	}
	if status < 0 {
		return 0, b.driver.failed("exec", "", exit)
	}
	return status, nil
}
