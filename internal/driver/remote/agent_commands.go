package remote

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/sys/capped"
)

// A run is the way to a running command. A signal may arrive before the command does.
type run struct {
	signals  chan os.Signal
	terminal atomic.Pointer[os.File]
}

func (a *Agent) run(id uint64) *run {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.runs[id] == nil {
		a.runs[id] = &run{signals: make(chan os.Signal, 8)}
	}
	return a.runs[id]
}

func (r *run) signal(message request) {
	if master := r.terminal.Load(); master != nil && message.Terminal != nil {
		_ = pty.Setsize(master, &pty.Winsize{Cols: message.Terminal.Columns, Rows: message.Terminal.Rows})
		// A driver that relays the terminal hears of a new size as any program would.
		_ = unix.Kill(os.Getpid(), unix.SIGWINCH)
	} else if number := unix.SignalNum(message.Signal); number != 0 {
		select {
		case r.signals <- number:
		default:
		}
	}
}

func (a *Agent) runCommand(ctx context.Context, box driver.Box, s *stream, r request) (int, error) {
	running := a.run(r.Run)
	streams := driver.Streams{In: s, Out: frameWriter{s, outFrame}, Err: frameWriter{s, errFrame}, Signals: running.signals}
	if r.Merged {
		streams.Err = streams.Out
	}
	if r.Terminal == nil {
		return box.Run(ctx, r.Command.plain(), streams)
	}
	master, slave, err := pty.Open()
	if err != nil {
		return 0, err
	}
	defer master.Close()
	running.terminal.Store(master)
	running.signal(r)
	go io.Copy(master, s) //nolint:errcheck // it ends with the stream or the terminal
	// Setsize has made the file blocking, and the relay must be able to stop.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return 0, errors.Join(err, slave.Close())
	}
	defer Drain(os.NewFile(uintptr(fd), "terminal"), streams.Out)()
	defer slave.Close()
	if streams.In, streams.Out = slave, slave; r.Merged {
		streams.Err = slave
	}
	return box.Run(ctx, r.Command.plain(), streams)
}

// Drain copies a command's output, and takes over the file. After the command has
// ended, finish copies the rest without waiting for jobs that it left running.
func Drain(from *os.File, to io.Writer) (finish func()) {
	const mostBuffered = 1 << 20 // the largest pipe
	var ended atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		buffer, polled := make([]byte, 64<<10), []unix.PollFd{{Fd: int32(from.Fd()), Events: unix.POLLIN}}
		for late := 0; late < mostBuffered; {
			last := ended.Load()
			if ready, err := unix.Poll(polled, 25); ready == 0 && last {
				return
			} else if ready == 0 || errors.Is(err, syscall.EINTR) {
				continue
			}
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if _, _ = to.Write(buffer[:n]); last {
				late += n
			}
		}
	}()
	return func() {
		ended.Store(true)
		<-done
		_ = from.Close()
	}
}

const logName = "log"

func (a *Agent) start(box driver.Box, r request) error {
	log, err := capped.CreateLog(a.path(r.Instance, logName))
	if err != nil {
		return err
	}
	defer log.Close()
	return box.Start(r.Command.plain(), log)
}

// log reports whether the log still grows, after writing it if that was asked for.
func (a *Agent) log(ctx context.Context, r request, w io.Writer) (growing bool, err error) {
	log, err := os.Open(a.path(r.Instance, logName))
	if errors.Is(err, fs.ErrNotExist) {
		return false, errors.New("the box has no log: only one booted with --detach has")
	} else if err != nil {
		return false, err
	}
	defer log.Close()
	if r.Op == opLog {
		err = capped.CopyLog(ctx, w, log, r.Follow)
	}
	return capped.IsGrowing(log), err
}
