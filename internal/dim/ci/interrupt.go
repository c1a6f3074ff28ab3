package ci

import (
	"context"
	"errors"
	"syscall"
	"time"

	"paddock/internal/box"
	"paddock/internal/driver"
)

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
