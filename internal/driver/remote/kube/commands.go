package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/user"

	"paddock/internal/driver"
	"paddock/internal/driver/remote"
	"paddock/internal/sys/locale"
	"paddock/internal/sys/state"
	"paddock/internal/sys/tarball"
)

func (c *container) absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.Workdir, path)
}

// prepare resolves a command. Later variables win over earlier ones.
func (c *container) prepare(command driver.Command) (*exec.Cmd, error) {
	cmd := &exec.Cmd{Args: command.Argv, Dir: c.absolute(command.Workdir), SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	cmd.Env = slices.Concat([]string{"PATH=" + driver.StandardPath}, locale.Usable("/", command.Defaults), os.Environ())
	if command.User != "" {
		account, err := user.GetExecUserPath(command.User, &user.ExecUser{}, "/etc/passwd", "/etc/group")
		if err != nil {
			return nil, fmt.Errorf("the box has no user %q: %w", command.User, err)
		} else if account.Uid != os.Geteuid() {
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(account.Uid), Gid: uint32(account.Gid)}
			cmd.Env = append(cmd.Env, "HOME="+cmp.Or(account.Home, "/"))
		}
	}
	for _, variable := range c.Env {
		cmd.Env = append(cmd.Env, string(variable))
	}
	cmd.Env = append(append(cmd.Env, "PWD="+cmd.Dir), command.Env...)
	if info, err := os.Stat(cmd.Dir); err != nil || !info.IsDir() {
		return nil, &driver.StartError{Status: 126, Message: "the box has no folder " + cmd.Dir}
	}
	cmd.Path = findProgram(command.Argv[0], cmd.Env)
	return cmd, nil
}

// findProgram searches the command's PATH, where os/exec would search ours.
func findProgram(name string, env []string) string {
	if strings.Contains(name, "/") {
		return name
	}
	var path string
	for _, variable := range env {
		if value, found := strings.CutPrefix(variable, "PATH="); found {
			path = value
		}
	}
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(dir + "/" + name); err == nil {
			return found
		}
	}
	return ""
}

func start(cmd *exec.Cmd) error {
	err := fs.ErrNotExist
	if cmd.Path != "" {
		err = cmd.Start()
	}
	if errors.Is(err, fs.ErrNotExist) {
		return &driver.StartError{Status: 127, Message: cmd.Args[0] + ": not found in the box"}
	} else if err != nil {
		return &driver.StartError{Status: 126, Message: err.Error()}
	}
	return nil
}

// connect gives a command its streams: a terminal as it is, and otherwise pipes.
func connect(cmd *exec.Cmd, streams driver.Streams) (finish func(), err error) {
	var steps []func()
	finish = func() {
		for _, step := range steps {
			step()
		}
	}
	output := func(to io.Writer) io.Writer {
		if _, isFile := to.(*os.File); isFile {
			return to
		}
		r, w, failure := os.Pipe()
		if err = errors.Join(err, failure); failure == nil {
			steps = append(steps, func() { _ = w.Close() }, remote.Drain(r, to))
		}
		return w
	}
	cmd.Stdout = output(streams.Out)
	if cmd.Stderr = cmd.Stdout; streams.Err != streams.Out {
		cmd.Stderr = output(streams.Err)
	}
	if terminal, isTerminal := streams.In.(*os.File); isTerminal {
		cmd.Stdin, cmd.SysProcAttr.Setctty = terminal, true
	} else if in, failure := cmd.StdinPipe(); failure != nil {
		err = errors.Join(err, failure)
	} else {
		go func() {
			_, _ = io.Copy(in, streams.In)
			_ = in.Close()
		}()
	}
	return finish, err
}

func (c *container) Run(ctx context.Context, command driver.Command, streams driver.Streams) (int, error) {
	cmd, err := c.prepare(command)
	if err != nil {
		return 0, err
	}
	finish, err := connect(cmd, streams)
	defer finish()
	if err == nil {
		err = start(cmd)
	}
	if err != nil {
		return 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for cancelled := ctx.Done(); ; {
		select {
		case signal := <-streams.Signals:
			_ = syscall.Kill(-cmd.Process.Pid, signal.(syscall.Signal))
		case <-cancelled:
			_, cancelled = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), nil
		case <-ended:
			if _, err := (inside{}).Open(c.ref); err != nil {
				return 0, err
			} else if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}

func (c *container) Start(command driver.Command, log *os.File) error {
	cmd, err := c.prepare(command)
	if err != nil {
		return err
	}
	output, err := driver.PipeToLog(log)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	if err := start(cmd); err != nil {
		return err
	}
	go cmd.Wait() //nolint:errcheck // only to reap it
	return nil
}

func (c *container) Archive(path string, tar io.Writer) error {
	resolved, err := state.RealPath(c.absolute(path))
	if err != nil {
		return err
	}
	return tarball.Pack(tar, resolved, tarball.NameOf(path, filepath.Base(c.absolute(path))))
}

func (c *container) Extract(path string, tar io.Reader) error {
	resolved, err := state.RealPath(c.absolute(path))
	if err != nil {
		return err
	}
	return tarball.Unpack(tar, resolved, tarball.WantsDir(path))
}

// Dial connects to a port on the Pod's loopback.
func (*container) Dial(port uint16) (net.Conn, error) {
	conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(int(port)))
	if err != nil {
		return net.Dial("tcp", "[::1]:"+strconv.Itoa(int(port)))
	}
	return conn, nil
}
