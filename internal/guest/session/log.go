package session

import (
	"context"
	"io"
	"os"

	"paddock/internal/guest/screen"
	"paddock/internal/sys/capped"
)

func (d Detached) Log(ctx context.Context, w io.Writer, follow bool) error {
	log, err := open(d.LogPath())
	if err != nil {
		return err
	}
	defer log.Close()
	if !d.hasTerminal() {
		return copyLog(ctx, w, log, follow, func() error { return nil })
	}
	// The file has what the terminal was sent. Turning that into text here keeps the command's output quick.
	text := screen.NewText(w)
	if err := copyLog(ctx, interruptible{ctx, text}, log, follow, text.Flush); err != nil {
		return err
	}
	return text.Close()
}

// interruptible is for a screen, on which a few bytes can take a millisecond, and so a log hours.
type interruptible struct {
	ctx context.Context
	to  io.Writer
}

func (w interruptible) Write(data []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(data)
}

func (d Detached) hasTerminal() bool {
	file, err := open(d.statusPath())
	if err != nil {
		return false
	}
	defer file.Close()
	return readRecord(file).HasTerminal
}

// copyLog calls paused each time that it has caught up with a log that may grow.
func copyLog(ctx context.Context, w io.Writer, log *os.File, follow bool, paused func() error) error {
	reader := capped.NewLogReader(log)
	for {
		more := follow && isLocked(log)
		if _, err := io.Copy(struct{ io.Writer }{w}, reader); err != nil || !more {
			return err
		}
		if err := paused(); err != nil {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}
