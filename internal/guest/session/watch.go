package session

import (
	"context"
	"errors"
	"time"

	"paddock/internal/guest/process"
	"paddock/internal/sys/wire"
)

// State reads the status file, and asks no process.
func (d Detached) State(context.Context) (process.State, error) {
	var current process.State
	file, err := open(d.statusPath())
	if err == nil {
		current = readState(file)
		_ = file.Close()
	}
	if current.Running {
		return current, nil
	}
	log, logErr := open(d.LogPath())
	if logErr != nil {
		return current, err
	}
	defer log.Close()
	current.Running = isLocked(log)
	if errors.Is(err, process.ErrNotFound) {
		return current, nil // older versions kept only the log
	}
	return current, err
}

func (d Detached) Watch(ctx context.Context, changed func(process.State) bool) error {
	// The session speaks up at each change. This comes before the first read, so that none is missed.
	conn, _ := d.send(request{Op: opWatch})
	if conn != nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, conn.Close)()
	}
	var last process.State
	for isFirst := true; ; isFirst = false {
		current, err := d.State(ctx)
		if err != nil {
			return err
		}
		if (isFirst || current != last) && !changed(current) || current.Exit != nil {
			return nil
		}
		if !current.Running {
			return process.ErrNoStatus
		}
		last = current
		if err := awaitChange(ctx, conn); err != nil {
			return err
		}
	}
}

// awaitChange polls once the session says no more. The kernel may close the socket
// of a killed one a moment before it drops its locks.
func awaitChange(ctx context.Context, conn *wire.Conn) error {
	if conn != nil {
		if _, _, err := wire.Receive[reply](conn); err == nil {
			return nil
		}
	}
	return pause(ctx)
}

func (d Detached) Wait(ctx context.Context) (status int, err error) {
	err = d.Watch(ctx, func(current process.State) bool {
		if current.Exit != nil {
			status = *current.Exit
		}
		return true
	})
	return status, err
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(25 * time.Millisecond):
		return nil
	}
}
