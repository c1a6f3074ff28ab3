package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// A failure is what an engine's program said as it failed.
type failure struct {
	program, verb, said string
}

func (f failure) Error() string { return fmt.Sprintf("%s %s: %s", f.program, f.verb, f.said) }

// ask runs the program for its output, and gives up on an engine that hangs.
func (d Driver) ask(ctx context.Context, timeout time.Duration, args ...string) (string, error) {
	brief, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(brief, d.program, args...)
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil:
	case ctx.Err() != nil:
		err = ctx.Err()
	case brief.Err() != nil:
		err = fmt.Errorf("%s did not answer within %s: restart its engine", d.program, timeout)
	case exited:
		err = d.failed(args[0], string(exit.Stderr), err)
	default:
		err = d.failed(args[0], "", err)
	}
	return strings.TrimSpace(string(output)), err
}

func (d Driver) failed(verb, said string, err error) error {
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%s needs the program %s, which is not on PATH: install it", d.name, d.program)
	}
	return failure{d.program, verb, cmp.Or(strings.TrimSpace(said), fmt.Sprint(err))}
}

// work runs a long command. Its output shows only if it takes a while or fails,
// so that a build from the cache is silent.
func (d Driver) work(ctx context.Context, cmd *exec.Cmd, progress io.Writer) error {
	output := &delayedOutput{}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, time.Second
	defer time.AfterFunc(2*time.Second, func() { output.release(progress) }).Stop()
	err := cmd.Run()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return d.failed(cmd.Args[1], output.take(), err)
	}
	return nil
}

// A delayedOutput keeps what is written to it until it is released.
type delayedOutput struct {
	mutex   sync.Mutex
	pending []byte
	to      io.Writer
}

func (o *delayedOutput) Write(data []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.to != nil {
		return o.to.Write(data)
	}
	o.pending = append(o.pending, data...)
	return len(data), nil
}

func (o *delayedOutput) release(to io.Writer) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.to = to
	if to != nil {
		_, _ = to.Write(o.pending)
		o.pending = nil
	}
}

func (o *delayedOutput) take() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return string(o.pending)
}
