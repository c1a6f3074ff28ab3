package task

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"paddock/internal/box"
	"paddock/internal/change/check"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
	"paddock/internal/task/notify"
)

// Roles are the background processes of tasks.
func Roles() []userns.Role {
	return []userns.Role{notify.Role(), {Name: notify.UpkeepRole, Main: runUpkeep}}
}

// runUpkeep saves a task's checkpoint and, at the end of a turn, runs its checks. Nobody
// hears of a failure: the work then has no verdict, and dabs check or land says why.
func runUpkeep(parent *wire.Conn) error {
	userns.CloseInherited()
	call, _, err := wire.Receive[notify.Upkeep](parent)
	// The watcher takes the end of the connection for the end of this process.
	defer parent.Close()
	if err != nil {
		return err
	}
	engine, err := box.New(box.Config{IsUnwatched: true})
	if err != nil {
		return err
	}
	t, err := New(engine).Find(context.Background(), call.Task)
	if err != nil || t.Name != call.Task {
		return err
	}
	_ = os.Chdir(t.Place.Task.Dir) // a checkpoint can do without
	upkeep, ctx, err := engine.Launcher.BeginUpkeep(context.Background(), t.Place)
	if err != nil {
		return err
	}
	defer upkeep.End()
	done := make(chan error, 1)
	go func() { done <- t.keepUp(ctx, upkeep, call.TurnEnded) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		// Whoever has ended it may hold a lock that it is waiting for.
		select {
		case <-done:
		case <-time.After(time.Second):
		}
	}
	return err
}

var errAlreadyRunning = errors.New("the checks are already running")

func (t *Task) keepUp(ctx context.Context, upkeep *box.Upkeep, turnEnded bool) error {
	if !turnEnded {
		return t.Checkpoint(ctx, "each minute")
	}
	saveErr := t.Checkpoint(ctx, "end of turn")
	if t.Refresh(ctx); t.Status == box.Stopped || !t.tasks.engine.Places.MayHaveChecks(ctx, t.Place) {
		return saveErr
	}
	if work, err := t.tasks.engine.Places.Measure(ctx, t.Place); err != nil || work.Files == 0 {
		return errors.Join(saveErr, err)
	}
	slot := new(state.Lock)
	defer func() { slot.Unlock() }()
	_, err := t.tasks.check(ctx, t.Name, RerunNever, Start{}, func(c box.Checkable) (err error) {
		if status, _ := box.ChecksOf(t.Place).Status(c.Key()); status == check.Running {
			return errAlreadyRunning
		}
		upkeep.EndEarlier()
		taken, err := awaitSlot(ctx, filepath.Join(t.tasks.engine.Dir, "check-slots"))
		if err == nil {
			slot = taken
		}
		return err
	})
	return errors.Join(saveErr, err)
}

// awaitSlot keeps the checks of many tasks that end together from taking the whole machine.
func awaitSlot(ctx context.Context, dir string) (*state.Lock, error) {
	return state.Await(ctx, func() (slot *state.Lock, err error) {
		for i := range max(1, runtime.NumCPU()/2) {
			if slot, err = state.TryLockFile(filepath.Join(dir, strconv.Itoa(i))); !errors.Is(err, state.ErrLocked) {
				break
			}
		}
		return slot, err
	}, func() {})
}
