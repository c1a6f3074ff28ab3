package interpreter

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"

	"github.com/nektos/act/pkg/common"
	"github.com/nektos/act/pkg/container"
	"github.com/nektos/act/pkg/lookpath"
)

// hashScript is what act runs for hashFiles.
const hashScript = "/workflow/hashfiles/index.js"

// processes starts a job's steps. Act's own way gives each a terminal, at which
// prompts and pagers wait for ever, and drops the last output of one that fails.
type processes struct {
	container.ExecutionsEnvironment
	in     *interpreter
	dir    string
	output io.Writer
	groups []int
	// started is set once a step has started a program. A checkout and hashFiles do not count.
	started bool
	// hashErr is why hashFiles could not run, which act does not report.
	hashErr error
	// lastError is for continue-on-error, under which act drops it.
	lastError error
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
	return func(ctx context.Context) (err error) {
		defer func() { p.lastError = err }()
		if command[0] == checkoutShell {
			return p.in.checkout(ctx, p.dir, env)
		}
		program, err := lookpath.LookPath2(command[0], variables(env))
		if err != nil {
			err = fmt.Errorf("%s is not on PATH: add it to the workspace image", command[0])
			if strings.HasSuffix(command[len(command)-1], hashScript) {
				p.hashErr = fmt.Errorf("hashFiles: %w", err)
			}
			return err
		}
		// Starting the program would fail with an error that names only the program.
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return fmt.Errorf("the working-directory %s is not a folder: check the path, and that actions/checkout comes first", strings.TrimPrefix(dir, p.dir+"/"))
		}
		cmd := exec.CommandContext(ctx, program, command[1:]...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		for name, value := range env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		if !strings.HasSuffix(command[len(command)-1], hashScript) {
			p.started = true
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
	mark, drained := rand.Text(), make(chan struct{})
	go relay(r, p.output, []byte(mark), drained)
	cmd.Stdout, cmd.Stderr = w, w
	if err := cmd.Start(); err != nil {
		return err
	}
	p.groups = append(p.groups, cmd.Process.Pid)
	err = cmd.Wait()
	if _, failed := w.WriteString(mark + "\n"); failed == nil {
		<-drained
	}
	return err
}

// end kills what the job's steps left running.
func (p *processes) end() {
	for _, group := range p.groups {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
}
