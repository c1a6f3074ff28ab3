package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"paddock/internal/driver"
	"paddock/internal/driver/remote/mirror"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
	"paddock/internal/sys/termfilter"
)

// A box is a running box, seen from here.
type box struct {
	driver *Driver
	ref    driver.Ref
}

func (b box) ask(r request) (reply, error) { return b.driver.ask(context.Background(), b.ref, r) }

// syncMounts lets a command run even if some file cannot be copied: it may be the
// one that mends that.
func (b box) syncMounts(alsoSend bool) error {
	err := b.driver.syncMounts(context.Background(), b.ref, alsoSend)
	if err != nil && !errors.As(err, new(*driver.UnreachableError)) {
		b.driver.Note("warning: " + err.Error())
		return nil
	}
	return err
}

// Run implements driver.Box. The command sees the mounts as they are here when
// it starts, and its changes are here when it has ended.
func (b box) Run(ctx context.Context, command driver.Command, streams driver.Streams) (int, error) {
	if !isKnown(b.ref) {
		return 0, driver.ErrGone
	} else if err := b.syncMounts(true); err != nil {
		return 0, err
	}
	status, err := b.run(ctx, command, streams)
	if err != nil {
		return status, err
	} else if err := b.syncMounts(false); err != nil {
		return status, fmt.Errorf("the command ended with status %d, and its work has yet to come back: %w", status, err)
	}
	return status, nil
}

func (b box) run(ctx context.Context, command driver.Command, streams driver.Streams) (int, error) {
	r := request{Op: opRun, Command: commandOf(command), Run: rand.Uint64(), Merged: sameStream(streams.Out, streams.Err)}
	resized := make(chan os.Signal, 1)
	keyboard, _ := streams.In.(*os.File)
	screen, _ := streams.Out.(*os.File)
	if keyboard != nil && screen != nil && term.IsTerminal(int(screen.Fd())) {
		if before, err := term.MakeRaw(int(keyboard.Fd())); err == nil {
			defer term.Restore(int(keyboard.Fd()), before) //nolint:errcheck // the terminal may have closed
			signal.Notify(resized, syscall.SIGWINCH)
			defer signal.Stop(resized)
			r.Terminal = sizeOf(screen)
		}
	}
	c, err := b.driver.begin(context.Background(), b.ref, r)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	c.connection.commands.Add(1)
	defer c.connection.commands.Add(-1)
	presses := &termfilter.Keyboard{}
	if r.Terminal != nil {
		streams.In = io.TeeReader(streams.In, presses)
	}
	// Here, whatever the far end does: it is no more trusted with the terminal than its box.
	streams.Out, streams.Err = termfilter.IfTerminal(streams.Out, presses), termfilter.IfTerminal(streams.Err, presses)
	go func() {
		if streams.In != nil {
			_, _ = io.Copy(c.Stream, streams.In)
		}
		_ = c.Close()
	}()
	raise := func(s syscall.Signal) { _, _ = b.ask(request{Op: opSignal, Run: r.Run, Signal: unix.SignalName(s)}) }
	defer context.AfterFunc(ctx, func() { raise(syscall.SIGKILL) })()
	done := make(chan struct{})
	defer close(done)
	go func() {
		for {
			select {
			case <-done:
				return
			case <-resized:
				_, _ = b.ask(request{Op: opSignal, Run: r.Run, Terminal: sizeOf(screen)})
			case s := <-streams.Signals:
				if number, ok := s.(syscall.Signal); ok {
					raise(number)
				}
			}
		}
	}()
	broken := sync.OnceFunc(func() { go raise(syscall.SIGPIPE) })
	answer, err := c.reply(output{streams.Out, broken}, output{streams.Err, broken})
	return answer.Status, err
}

// An output tells the command when nobody reads it any more.
type output struct {
	to     io.Writer
	broken func()
}

func (o output) Write(p []byte) (int, error) {
	if o.to != nil {
		if _, err := o.to.Write(p); errors.Is(err, syscall.EPIPE) {
			o.broken()
		}
	}
	return len(p), nil
}

func sameStream(a, b io.Writer) bool {
	aFile, _ := a.(*os.File)
	bFile, _ := b.(*os.File)
	aInfo, aErr := aFile.Stat()
	bInfo, bErr := bFile.Stat()
	return a == b || (aErr == nil && bErr == nil && os.SameFile(aInfo, bInfo))
}

func sizeOf(screen *os.File) *windowSize {
	columns, rows, _ := term.GetSize(int(screen.Fd()))
	return &windowSize{uint16(columns), uint16(rows)}
}

// Start implements driver.Box. The far end keeps the output, for Driver.Log;
// log gets it for as long as this process lives.
func (b box) Start(command driver.Command, log *os.File) error {
	if _, err := b.ask(request{Op: opStart, Command: commandOf(command)}); err != nil {
		return err
	}
	ours, err := os.OpenFile(log.Name(), os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		go func() {
			defer ours.Close()
			_ = b.driver.Log(context.Background(), b.ref, ours, true)
		}()
	}
	return err
}

// Archive implements driver.Box.
func (b box) Archive(path string, tar io.Writer) error {
	c, err := b.driver.begin(context.Background(), b.ref, request{Op: opArchive, Name: mirror.Text(path)})
	if err != nil {
		return err
	}
	_ = c.Close()
	_, err = c.reply(tar, nil)
	return err
}

// Extract implements driver.Box.
func (b box) Extract(path string, tar io.Reader) error {
	c, err := b.driver.begin(context.Background(), b.ref, request{Op: opExtract, Name: mirror.Text(path)})
	if err != nil {
		return err
	}
	_, err = c.finish(func(w io.Writer) error {
		_, err := io.Copy(w, tar)
		return err
	})
	return err
}

// Usage implements driver.Metered.
func (b box) Usage() (cgroup.Usage, error) {
	if r, err := state.ReadJSON[record](recordPath(b.ref)); err != nil || !r.Limited {
		return cgroup.Usage{}, err // each command asks, and asking takes a round trip
	}
	answer, err := b.ask(request{Op: opUsage})
	return answer.Usage, err
}
