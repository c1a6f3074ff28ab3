package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/guest/process"
	"paddock/internal/guest/session"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// sessionRole keeps a detached command of a box that has no init to do that. It
// runs on the host, with the command in its foreground, and ends with it.
func sessionRole() userns.Role { return userns.Role{Name: "paddock-session", Main: runSession} }

// A sessionRequest comes with the session's files.
type sessionRequest struct {
	Name, Program, Runtime string // of the driver
	Ref                    driver.Ref
	Settings               settings
	Command                process.Encoded
}

func (b shellBox) startDetached(command driver.Command) (driver.Process, error) {
	// An exec tells only by its end that the command could not start, so that is tried first.
	note := newRunFile()
	prelude, err := b.prelude(command, note)
	if err != nil {
		return nil, err
	}
	status, err := b.outcome(b.exec(command.User, nil, prelude, command.Argv...).Run(), note)
	if err != nil {
		return nil, err
	}
	if status != 0 {
		return nil, b.driver.failed("exec", fmt.Sprint("status ", status), nil)
	}
	return b.ref.Detached(command.Name).Start(command, func(files []*os.File) error {
		conn, pid, err := userns.StartInBackground(sessionRole().Name, append(os.Environ(), guest.Env()...))
		if err != nil {
			return err
		}
		defer conn.Close()
		_ = cgroup.OutliveLogout(context.Background(), pid) // or a logout would cut the output off
		command.Name = ""
		r := sessionRequest{b.driver.name, b.driver.program, b.driver.runtime, b.ref, b.settings, command.Encode()}
		if err := wire.Send(conn, r, files...); err != nil {
			return err
		}
		failure, _, err := wire.Receive[process.Failure](conn)
		if err != nil {
			return fmt.Errorf("start the command's session: %w", err)
		}
		return failure.Err()
	})
}

func runSession(parent *wire.Conn) error {
	// At a shutdown the command gets its grace, and its last words must reach the log.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGHUP)
	r, files, err := wire.Receive[sessionRequest](parent)
	if err != nil {
		return err
	}
	box := shellBox{New(r.Name, r.Program, r.Runtime), r.Ref, r.Settings}
	command, err := box.startForSession(r.Command.Decode())
	_ = wire.Send(parent, process.FailureOf(err))
	parent.Close()
	if err == nil {
		session.Serve(files, command)
	}
	return err
}

func (b shellBox) startForSession(command driver.Command) (session.Command, error) {
	output, theirs, err := os.Pipe()
	if err != nil {
		return session.Command{}, err
	}
	kept, streams := session.Command{Output: output}, driver.Streams{Out: theirs, Err: theirs}
	if command.Terminal != nil {
		streams.In, kept.Keys = io.Pipe()
		kept.Size, kept.Signs = *command.Terminal, command.Signs
	}
	started, err := b.Start(command, streams)
	if err != nil {
		return kept, err
	}
	kept.Resize, kept.Signal = started.Resize, started.Signal
	kept.Wait = func() session.End {
		defer theirs.Close()
		return b.endOf(started)
	}
	return kept, nil
}

func (b shellBox) endOf(started driver.Process) session.End {
	status, err := started.Wait(context.Background())
	end := session.End{Status: status, Lost: err != nil}
	if err != nil && status <= 1 {
		end.Status = process.Killed // the engine failed, or lost the box, so that is no status of the command's
	}
	if err != nil && !errors.Is(err, driver.ErrGone) {
		end.Notes = fmt.Sprintf("paddock: %v\n", err)
	}
	if err == nil && status == process.Killed {
		// An engine may call a container alive while it is killing it.
		end.Lost = b.exec("0", nil, ":").Run() != nil
	}
	return end
}
