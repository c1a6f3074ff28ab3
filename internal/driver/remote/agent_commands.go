package remote

import (
	"context"
	"io"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
)

// runCommand runs a foreground command on the request's stream. It replies once
// that has started, and kills it if the connection is lost.
func (a *Agent) runCommand(ctx context.Context, box driver.Box, s *stream, r request) (int, error) {
	streams := driver.Streams{In: s, Out: frameWriter{s, outFrame}, Err: frameWriter{s, errFrame}}
	if r.Merged {
		streams.Err = streams.Out
	}
	started, err := box.Start(r.Command.Decode(), streams)
	if err != nil {
		return 0, err
	}
	a.runs.Store(r.Run, started)
	defer a.runs.Delete(r.Run)
	_ = send(s, reply{})
	defer context.AfterFunc(ctx, func() { _ = started.Signal(syscall.SIGKILL) })()
	return started.Wait(context.WithoutCancel(ctx))
}

func (a *Agent) findProcess(r request) (driver.Process, error) {
	if r.Command.Name != "" {
		return a.Driver.Process(a.ref(r.Instance), r.Command.Name), nil
	}
	started, isRunning := a.runs.Load(r.Run)
	if !isRunning {
		return nil, driver.ErrEnded
	}
	return started.(driver.Process), nil
}

// answerForProcess calls one method of a driver.Process. The client cancels that by closing its stream.
func (a *Agent) answerForProcess(ctx context.Context, s *stream, r request) (answer reply, err error) {
	p, err := a.findProcess(r)
	if err != nil {
		return answer, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	keys, typed := io.Pipe()
	defer keys.Close()
	go func() {
		defer cancel()
		_, _ = io.Copy(typed, s)
	}()
	switch r.Op {
	case opAttach:
		a.clients.Store(r.Run, cancel)
		defer a.clients.Delete(r.Run)
		err = p.Attach(ctx, driver.Streams{In: keys, Out: frameWriter{s, outFrame}})
	case opResize:
		err = p.Resize(r.Size)
	case opSignal:
		err = p.Signal(unix.SignalNum(r.Signal))
	case opWait:
		answer.Status, err = p.Wait(ctx)
	case opState:
		answer.State, err = p.State(ctx)
	case opWatch:
		err = p.Watch(ctx, func(current driver.State) bool { return send(s, reply{State: current, More: true}) == nil })
	case opSend:
		err = p.Send(ctx, string(r.Message))
	case opScreen:
		answer.Screen, err = p.Screen(ctx)
	case opLog:
		err = p.Log(ctx, frameWriter{s, outFrame}, r.Follow)
	}
	return answer, err
}

// leave detaches a client. The end of its stream would say the same, but that lies
// behind any keys that the command has not read.
func (a *Agent) leave(client uint64) {
	if cancel, isAttached := a.clients.Load(client); isAttached {
		cancel.(context.CancelFunc)()
	}
}
