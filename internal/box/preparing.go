package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// These files lie in a task's folder while it is preparing. They are written in place, as the folder's time says since when.
func stepPath(task node.Node) string { return filepath.Join(taskDir(task), "step") }
func stopPath(task node.Node) string { return filepath.Join(taskDir(task), "stop") }

// markPreparing makes a task count as preparing until the lock is let go, or this process dies.
func markPreparing(place node.Node) (*state.Lock, error) {
	if err := os.MkdirAll(taskDir(place), state.DirMode); err != nil {
		return nil, err
	}
	if err := errors.Join(os.WriteFile(stepPath(place), nil, state.FileMode), ignoreMissing(os.Remove(stopPath(place)))); err != nil {
		return nil, err
	}
	if err := os.Chtimes(taskDir(place), time.Time{}, time.Now()); err != nil {
		return nil, err
	}
	return state.LockDir(taskDir(place))
}

// sayPreparing sets the message of a task that is preparing. The zero node is no task.
func sayPreparing(task node.Node, message string) {
	if task.Folder != "" {
		_ = os.WriteFile(stepPath(task), []byte(message), state.FileMode) // the status alone is still true
	}
}

// askToStop has the command that is preparing a task give up its wait for a setup.
func askToStop(task node.Node) {
	if isPreparing(task) {
		_ = os.WriteFile(stopPath(task), nil, state.FileMode) // without it, the stop waits for the setup
	}
}

// watchForStop returns a context that ends when someone asks to stop the task. The zero node is no task.
func watchForStop(ctx context.Context, task node.Node) (_ context.Context, end func()) {
	if task.Folder == "" {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(100 * time.Millisecond):
			}
			if filetree.Exists(stopPath(task)) {
				cancel(fmt.Errorf("%s was stopped during its setup", task.ID))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}
