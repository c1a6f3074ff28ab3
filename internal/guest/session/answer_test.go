package session

import (
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"paddock/internal/guest/process"
)

// On a container engine a signal is slow to return, and the session's process ends with Serve.
func TestServeOutlastsTheSignalThatEndsItsCommand(t *testing.T) {
	output, theirs, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	ended, served := make(chan struct{}), make(chan bool, 1)
	var signalled atomic.Bool
	command := Command{Output: output}
	command.Wait = func() End {
		<-ended
		return End{Status: 5}
	}
	command.Signal = func(syscall.Signal) error {
		_ = theirs.Close()
		close(ended)
		time.Sleep(500 * time.Millisecond)
		signalled.Store(true)
		return nil
	}
	started, err := Detached{Name: "slow", Dir: t.TempDir()}.Start(process.Command{}, func(files []*os.File) error {
		// Start closes its own copies.
		var copies []*os.File
		for _, file := range files {
			fd, err := syscall.Dup(int(file.Fd()))
			if err != nil {
				return err
			}
			copies = append(copies, os.NewFile(uintptr(fd), file.Name()))
		}
		go func() {
			Serve(copies, command)
			served <- signalled.Load()
		}()
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := started.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if !<-served {
		t.Error("Serve returned while the signal was still unanswered")
	}
}
