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
	"path"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"paddock/internal/driver"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/tarball"
	"paddock/internal/sys/termfilter"
)

// A shellBox runs each command by an exec of the engine, through the image's sh.
type shellBox struct {
	driver Driver
	ref    driver.Ref
	settings
}

// exec prepares a script. Flags are the engine's.
func (b shellBox) exec(user string, flags []string, script string, args ...string) *exec.Cmd {
	cmd := exec.Command(b.driver.program, append([]string{"exec", "--user", cmp.Or(user, b.User)}, flags...)...)
	cmd.Args = append(append(cmd.Args, b.Container, "/bin/sh", "-c", script, "sh"), args...)
	cmd.Env = append(os.Environ(), "DOCKER_CLI_HINTS=false")
	// The engine's program would die of the terminal's signals, and leave the command running.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func (b shellBox) absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(b.Workdir, name)
}

// findProgram ends a script, unless its arguments are a command that can start.
const findProgram = `
case $1 in
*/*) [ -e "$1" ] || refuse 127 "$1: no such file in the box"
     [ -f "$1" ] && [ -x "$1" ] || refuse 126 "$1: permission denied: it is not an executable file" ;;
*) command -v -- "$1" >/dev/null || refuse 127 "$1: command not found in the box" ;;
esac
`

// prelude readies sh to become the command. If it cannot, it says why in the
// file note, since its status and outputs could as well be the command's.
func (b shellBox) prelude(command driver.Command, note string) (string, error) {
	if len(command.Argv) == 0 {
		return "", errors.New("no command was given")
	}
	if err := b.driver.checkShell(driver.Spec{Env: command.Env}.Needs()); err != nil {
		return "", err
	}
	env := command.Defaults
	if command.User == "" {
		env = append(env[:len(env):len(env)], "HOME="+b.Home, "USER="+b.Name)
	}
	dir := b.absolute(command.Workdir)
	return `refuse() { printf %s "$2" >` + note + `; exit "$1"; }` + "\n" + exports(env) + localeScript(env) + ". " + envPath + "\n" + exports(command.Env) +
		"cd " + quote(dir) + " 2>/dev/null || refuse 126 " + quote("the working directory "+dir+" does not exist in the box") + findProgram, nil
}

func newRunFile() string { return runDir + "/" + rand.Text() }

// Run implements driver.Box.
func (b shellBox) Run(ctx context.Context, command driver.Command, streams driver.Streams) (int, error) {
	file := newRunFile()
	prelude, err := b.prelude(command, file+".note")
	if err != nil {
		return 0, err
	}
	var flags []string
	if streams.In != nil {
		flags = append(flags, "--interactive")
	}
	// An engine's terminal merges the outputs, and alters what passes.
	onTerminal := isTerminal(streams.In) && isTerminal(streams.Out) && isTerminal(streams.Err)
	if onTerminal {
		flags = append(flags, "--tty")
		if b.driver.program != apple {
			flags = append(flags, "--detach-keys", "ctrl-^,ctrl-^,ctrl-^") // the default takes Ctrl-P
		}
	}
	cmd := b.exec(command.User, flags, "echo $$ >"+file+"\n"+prelude+`exec "$@"`, command.Argv...)
	// The engine's program can hang on a container that ends with us, and would hold our outputs open.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = cmp.Or(portable.EndsWithThread(), cmd.SysProcAttr)
	cmd.SysProcAttr.Setsid = true
	if onTerminal {
		giveBack, err := lendTerminal(cmd, streams.In.(*os.File), streams.Out.(*os.File))
		if err != nil {
			return 0, fmt.Errorf("give the command a terminal: %w", err)
		}
		defer giveBack()
	} else {
		cmd.Stdout, cmd.Stderr = termfilter.IfTerminal(streams.Out, nil), termfilter.IfTerminal(streams.Err, nil)
		err = feed(cmd, streams.In)
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, b.driver.failed("exec", "", err)
	}
	over := make(chan struct{})
	go b.forwardSignals(ctx, streams.Signals, file, over)
	go b.killOnceGone(cmd.Process, over)
	err = cmd.Wait()
	close(over)
	return b.outcome(err, file+".note")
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

func isTerminal[Stream any](stream Stream) bool {
	file, isFile := any(stream).(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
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
	if (status == 128 || status < 0) && b.driver.runtime == gvisorRuntime {
		if _, err := b.driver.ask(context.Background(), queryTimeout, "exec", b.Container, "/bin/sh", "-c", ":"); errors.As(err, new(failure)) {
			return 128 + int(syscall.SIGKILL), driver.ErrGone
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

func (b shellBox) forwardSignals(ctx context.Context, signals <-chan os.Signal, pidFile string, over <-chan struct{}) {
	// By name, since macOS numbers some of them differently. The command may not have started yet.
	const script = `for try in 1 2 3 4 5; do [ -s "$2" ] && break; sleep 1; done; read -r pid <"$2" && { kill -s "$1" -- "-$pid" || kill -s "$1" "$pid"; }`
	names := map[os.Signal]string{
		syscall.SIGHUP: "HUP", syscall.SIGINT: "INT", syscall.SIGQUIT: "QUIT", syscall.SIGKILL: "KILL",
		syscall.SIGTERM: "TERM", syscall.SIGUSR1: "USR1", syscall.SIGUSR2: "USR2",
	}
	for cancelled := ctx.Done(); ; {
		signal := os.Kill
		select {
		case <-over:
			return
		case <-cancelled:
			cancelled = nil
		case signal = <-signals:
		}
		if name, known := names[signal]; known {
			_ = b.exec("0", nil, script, name, pidFile).Run()
		}
	}
}

// Start implements driver.Box. The engine's program stays, to carry the output.
func (b shellBox) Start(command driver.Command, log *os.File) error {
	note := newRunFile()
	prelude, err := b.prelude(command, note)
	if err != nil {
		return err
	}
	if status, err := b.outcome(b.exec(command.User, nil, prelude, command.Argv...).Run(), note); err != nil || status != 0 {
		return cmp.Or(err, b.driver.failed("exec", fmt.Sprint("status ", status), nil))
	}
	cmd := b.exec(command.User, nil, prelude+`exec "$@"`, command.Argv...)
	output, err := driver.PipeToLog(log)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", output, output
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = cgroup.Shelter(context.Background(), cmd.Process.Pid) // or a logout would cut the output off
	go func() { _ = cmd.Wait() }()
	return nil
}

// Archive implements driver.Box, with the image's tar.
func (b shellBox) Archive(name string, tar io.Writer) error {
	whole := path.Clean(b.absolute(name))
	dir, base := path.Split(whole)
	if tarball.NameOf(name, path.Base(whole)) == "." {
		dir, base = whole, "."
	}
	cmd := b.exec("", nil, `tar -cf - -C "$1" -- "$2"`, dir, base)
	cmd.Stdout = tar
	return b.transfer(cmd)
}

// unpack puts a stream inside $1 if that is a folder or $2 says that it should be, and else at $1.
const unpack = `set -e
if [ -d "$1" ] || [ -n "$2" ]; then mkdir -p "$1"; exec tar -xof - -C "$1"; fi
stage=$(mktemp -d "${1%/*}/.paddock.XXXXXX"); trap 'rm -rf "$stage"' EXIT
tar -xof - -C "$stage"
if [ -n "$3" ]; then chmod 755 "$stage"; mv "$stage" "$1"; else find "$stage" -mindepth 1 -maxdepth 1 -exec mv -f {} "$1" \; ; fi`

// Extract implements driver.Box, with the image's tar.
func (b shellBox) Extract(name string, tar io.Reader) error {
	// The first name in the stream is "." for a folder's contents.
	first := make([]byte, 2)
	if _, err := io.ReadFull(tar, first); err != nil {
		return err
	}
	flag := map[bool]string{true: "yes"}
	contents := string(first) == ".\x00" || string(first) == "./"
	cmd := b.exec("", []string{"--interactive"}, unpack, b.absolute(name), flag[tarball.WantsDir(name)], flag[contents])
	cmd.Stdin = io.MultiReader(strings.NewReader(string(first)), tar)
	return b.transfer(cmd)
}

func (b shellBox) transfer(cmd *exec.Cmd) error {
	var complaint strings.Builder
	cmd.Stderr = &complaint
	if err := cmd.Run(); err != nil {
		return b.driver.failed("exec", complaint.String(), err)
	}
	return nil
}
