package engine

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"paddock/internal/sys/termfilter"
)

// lendTerminal gives the engine's program a terminal of its own, and relays
// between that and the user's, so that the box's output passes the filter.
// Call giveBack once the program has ended.
func lendTerminal(cmd *exec.Cmd, keys, screen *os.File) (giveBack func(), err error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	settings, err := term.MakeRaw(int(keys.Fd()))
	if err != nil {
		return nil, errors.Join(err, master.Close(), slave.Close())
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr.Setctty = true

	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	_ = pty.InheritSize(screen, master)
	keyboard := &termfilter.Keyboard{}
	over := make(chan struct{})
	var relays sync.WaitGroup
	relays.Go(func() {
		for range resized {
			_ = pty.InheritSize(screen, master)
		}
	})
	relays.Go(func() {
		_, _ = io.Copy(termfilter.New(screen, keyboard), master)
		// The user's terminal may have closed, and the program must not wait for it.
		_, _ = io.Copy(io.Discard, master)
	})
	go relayKeys(keys, io.MultiWriter(keyboard, master), over)
	return func() {
		close(over)
		signal.Stop(resized)
		close(resized)
		_ = slave.Close() // the last one, which ends the output
		relays.Wait()
		_ = master.Close()
		_ = term.Restore(int(keys.Fd()), settings)
	}, nil
}

// relayKeys reads only what is waiting, so that it takes no key that is typed after the command.
func relayKeys(keys *os.File, to io.Writer, over <-chan struct{}) {
	fd := int(keys.Fd())
	buffer := make([]byte, 4096)
	for {
		// Not poll, which macOS does not offer for terminals.
		var readable unix.FdSet
		readable.Set(fd)
		timeout := unix.NsecToTimeval(int64(50 * time.Millisecond))
		ready, _ := unix.Select(fd+1, &readable, nil, nil, &timeout)
		select {
		case <-over:
			return
		default:
		}
		if ready <= 0 {
			continue
		}
		size, err := keys.Read(buffer)
		if err != nil {
			return
		}
		_, _ = to.Write(buffer[:size])
	}
}
