package workflow

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"syscall"

	"github.com/nektos/act/pkg/common"
	"github.com/nektos/act/pkg/container"
	"github.com/nektos/act/pkg/lookpath"
)

// maxLine is where a line of output is broken.
const maxLine = 1 << 20

// processes starts a job's steps. Act's own way gives each a terminal, at which
// prompts and pagers wait for ever, and drops the last output of one that fails.
type processes struct {
	container.ExecutionsEnvironment
	in     *interpreter
	dir    string
	output io.Writer
	groups []int
}

func (p *processes) ReplaceLogWriter(stdout, _ io.Writer) (io.Writer, io.Writer) {
	was := p.output
	p.output = stdout
	return was, was
}

// GetContainerArchive is how act reads a push's local actions.
func (p *processes) GetContainerArchive(ctx context.Context, name string) (io.ReadCloser, error) {
	if isDefinition(name) {
		if text, err := os.ReadFile(name); err == nil {
			return archiveOf(path.Base(name), p.in.actions.adapt(text))
		}
	}
	return p.ExecutionsEnvironment.GetContainerArchive(ctx, name)
}

type variables map[string]string

func (v variables) Getenv(name string) string { return v[name] }

func (p *processes) Exec(command []string, env map[string]string, _, dir string) common.Executor {
	if !path.IsAbs(dir) {
		dir = path.Join(p.dir, dir)
	}
	return func(ctx context.Context) error {
		if command[0] == checkoutShell {
			return p.in.checkout(ctx, p.dir, env)
		}
		program, err := lookpath.LookPath2(command[0], variables(env))
		if err != nil {
			return fmt.Errorf("%s is not on PATH: add it to the workspace image", command[0])
		}
		cmd := exec.CommandContext(ctx, program, command[1:]...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		for name, value := range env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		if err = p.run(cmd); errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return errors.New("stopped at its time limit")
		}
		return err
	}
}

// run returns when cmd has ended and its output is logged. What it left in the
// background keeps the pipe, so a mark tells where its own output ends.
func (p *processes) run(cmd *exec.Cmd) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer w.Close()
	mark, drained := []byte(rand.Text()+"\n"), make(chan struct{})
	go p.relay(r, p.output, mark, drained)
	cmd.Stdout, cmd.Stderr = w, w
	if err := cmd.Start(); err != nil {
		return err
	}
	p.groups = append(p.groups, cmd.Process.Pid)
	err = cmd.Wait()
	if _, failed := w.Write(mark); failed == nil {
		<-drained
	}
	return err
}

func (p *processes) relay(pipe *os.File, output io.Writer, mark []byte, drained chan<- struct{}) {
	defer pipe.Close()
	lines := bufio.NewScanner(pipe)
	lines.Buffer(nil, 2*maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if len(data) > maxLine+len(mark) && bytes.IndexByte(data, '\n') < 0 {
			return maxLine, data[:maxLine], nil
		}
		return bufio.ScanLines(data, atEOF)
	})
	for lines.Scan() {
		line, last := bytes.CutSuffix(lines.Bytes(), mark[:len(mark)-1])
		if len(line) > 0 || !last {
			_, _ = output.Write(append(line[:len(line):len(line)], '\n'))
		}
		if last {
			close(drained)
		}
	}
}

// end kills what the job's steps left running.
func (p *processes) end() {
	for _, group := range p.groups {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
}
