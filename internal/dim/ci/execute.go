package ci

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"paddock/internal/box"

	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge"
	"paddock/internal/driver"
	"paddock/internal/net/secret"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/program"
	"paddock/internal/sys/state"
)

const (
	maxRunTime = 6 * time.Hour
	maxReport  = 1 << 20
	maxDetail  = 500
)

func (q *queue) execute(ctx context.Context, runner Runner, run Run) (report workflow.Report, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(maxRunTime, func() { stop(fmt.Errorf("stopped after %v, the limit of a whole run", maxRunTime)) }).Stop()
	report.Jobs = []workflow.Job{}
	request, err := q.request(run)
	if err != nil {
		return report, err
	}
	if request.Checkout, err = q.commitToCheck(ctx, run.Trigger); err != nil {
		return report, err
	}
	file, err := os.OpenFile(q.path(run.Number, ".log"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, state.FileMode)
	if err != nil {
		return report, err
	}
	var lines []string
	for _, value := range request.Secrets {
		lines = append(lines, strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' })...)
	}
	output := &runLog{queue: q, file: file, hide: secret.Hider(lines), onOverflow: stop}
	defer func() { err = errors.Join(err, output.close(err)) }()
	answer, err := q.runInBox(q, ctx, runner, request, output)
	if ctx.Err() != nil {
		return report, context.Cause(ctx)
	}
	if err != nil {
		return report, err
	}
	if err := json.Unmarshal(answer, &report); err != nil {
		return report, fmt.Errorf("read the run's report: %w", err)
	}
	for i := range report.Jobs {
		for _, text := range []*string{&report.Jobs[i].Name, &report.Jobs[i].Detail} {
			*text = strings.ToValidUTF8(string(output.hide([]byte(*text))[:min(len(*text), maxDetail)]), "")
		}
	}
	return report, nil
}

func (q *queue) request(run Run) (workflow.Request, error) {
	request := workflow.Request{Trigger: run.Trigger, Number: run.Number, Repositories: gitRoot + "/" + forge.Namespace(q.name), Scratch: scratchDir}
	rules, err := q.projects.Rules(run.Repo)
	request.DefaultBranch = forge.Short(rules.Default)
	// The branch must have been protected at the push, and still be. Protecting it later
	// must not give secrets to what was pushed before.
	if err == nil && run.Protected && protects(rules, run.Ref) {
		request.Secrets, err = q.secrets(q.name)
	}
	return request, err
}

func (q *queue) interpret(ctx context.Context, runner Runner, request workflow.Request, output io.Writer) ([]byte, error) {
	engine, err := q.engine(output)
	if err != nil {
		return nil, err
	}
	booted, err := q.boot(ctx, engine, runner, &request)
	if failed, isSetups := errors.AsType[*box.SetupError](err); isSetups {
		// The log gets the whole story, and the run's record one line.
		fmt.Fprintln(output, "dim:", failed)
		return nil, fmt.Errorf("the setup failed: %w", failed.Failure)
	} else if err != nil {
		return nil, fmt.Errorf("start the run's box: %w", err)
	}
	q.booted = booted
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	answer := capped.Head{Limit: maxReport}
	status, err := runInterruptible(ctx, booted.Live, driver.Command{Argv: interpreter()}, driver.Streams{In: bytes.NewReader(input), Out: &answer, Err: output})
	const raise = "raise it with `dim ci runner enable %s %s`"
	switch usage := engine.Boxes.Usage(booted.Node); {
	case usage.MemoryKills > 0:
		err = fmt.Errorf("the memory limit of %s killed a process: "+raise, runner.Resources.Memory, q.name, "--memory SIZE")
	case usage.PidRefusals > 0:
		err = fmt.Errorf("it met the limit of %s processes and threads: "+raise, runner.Resources.Pids, q.name, "--pids-limit N")
	case err == nil && status == program.MismatchStatus:
		err = program.ErrMismatch
	case err == nil && status != 0:
		err = fmt.Errorf("the workflow interpreter ended with status %d", status)
	}
	return answer.Data, err
}

// runInterruptible runs a command in a run's box. When ctx ends, the box's processes
// get SIGTERM and a moment to clear up.
func runInterruptible(ctx context.Context, live box.Live, command driver.Command, streams driver.Streams) (int, error) {
	running, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	disarm := context.AfterFunc(ctx, func() {
		live.WindDown()
		kill()
	})
	status, err := live.Run(running, command, streams)
	if !disarm() {
		<-running.Done() // the command may end before the jobs that it started
		return status, err
	}
	// At a shutdown the box may get the signal before the controller does.
	// The run is then interrupted, and has not failed.
	if status == 128+int(syscall.SIGTERM) || errors.Is(err, driver.ErrGone) {
		select {
		case <-ctx.Done():
			live.WindDown()
		case <-time.After(driver.ShutdownGrace):
		}
	}
	return status, err
}
