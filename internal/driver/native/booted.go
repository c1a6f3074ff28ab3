//go:build linux

package native

import (
	"context"
	"errors"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// A bootedBox is a box in the process that booted it.
type bootedBox struct {
	client
	conn *wire.Conn // to init, which ends with it unless it is detached
	// init is nil in an engine's container, and once the box is detached or closed.
	init *userns.Child
	// folder is open for a box that boots only once. Its path may come to name another box.
	folder *os.File
	// Either the supervisor is this process, or another one.
	supervision *supervision
	supervisor  *userns.Child
}

// finishBoot waits for init to set the box up, and starts the supervisor. The
// descriptor initEnded becomes readable when init ends.
func (b *bootedBox) finishBoot(ctx context.Context, spec driver.Spec, lock *os.File, initEnded int) error {
	config, files, err := supervisorConfigOf(spec)
	if err != nil {
		return err
	}
	defer func() {
		if b.supervision == nil {
			wire.CloseAll(files)
		}
	}()
	if spec.Detachable {
		// It loads while init sets the box up.
		if b.supervisor, err = spawnSupervisor(ctx); err != nil {
			return err
		}
	}
	fromInit, err := guest.ReceiveBoot(b.conn)
	if err != nil {
		return err
	}
	files = append(files, fromInit...)
	if spec.Detachable {
		err = configureSupervisor(b.supervisor.Conn, config, initEnded, lock, files)
	} else {
		b.supervision, err = supervise(config, spec.Companion, files)
	}
	return err
}

// Detach tells init to outlive us, and to watch the supervisor instead.
func (b *bootedBox) Detach() error {
	if b.supervisor == nil {
		return errors.New("the box was not booted as detachable")
	}
	pidfd, err := duplicate(b.supervisor.PidFD)
	if err != nil {
		return err
	}
	defer pidfd.Close()
	if err := wire.Send(b.conn, struct{}{}, pidfd); err != nil {
		return driver.ErrGone
	}
	b.supervisor.Release()
	if b.init != nil {
		b.init.Release()
	}
	b.init, b.supervisor = nil, nil
	return nil
}

func duplicate(fd int) (*os.File, error) {
	copied, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	return os.NewFile(uintptr(copied), "process"), err
}

// Close does not wait for a container to end.
func (b *bootedBox) Close() {
	if b.init != nil {
		b.stopInit()
	}
	b.conn.Close()
	_ = b.folder.Close()
	if b.supervision != nil {
		b.supervision.close()
	}
	if b.supervisor != nil {
		b.supervisor.Stop()
	}
	*b = bootedBox{client: b.client, conn: b.conn}
}

// stopInit uses the time that the kernel takes to end a box. No process of the
// box can reach the overlay's work folder, so that need not wait for them.
func (b *bootedBox) stopInit() {
	var cleaning sync.WaitGroup
	if b.folder != nil {
		cleaning.Go(func() { removeWorkFolder("/proc/self/fd/" + strconv.Itoa(int(b.folder.Fd()))) })
	}
	b.init.Stop()
	cleaning.Wait()
}
