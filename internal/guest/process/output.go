package process

import (
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
)

// An Output copies from a pipe or terminal that a command writes to.
type Output struct {
	from   *os.File
	to     io.Writer
	copied chan error
}

// StartOutput closes the file when the copy ends by itself. Its reads must not block.
func StartOutput(from *os.File, to io.Writer) *Output {
	o := &Output{from, to, make(chan error, 1)}
	go func() {
		// The bare interfaces keep io.Copy from splicing, which fails on appended files.
		_, err := io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{portable.Quicken(from)})
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			_ = from.Close() // as a broken pipe would tell the command
		}
		o.copied <- err
	}()
	return o
}

// Finish copies what is written so far, without waiting for jobs that hold the
// other end. It reports whether there are none. Otherwise the file can be read on.
func (o *Output) Finish() bool {
	_ = o.from.SetReadDeadline(time.Unix(1, 0))
	if !errors.Is(<-o.copied, os.ErrDeadlineExceeded) {
		return true
	}
	_ = o.from.SetReadDeadline(time.Time{})
	const mostBuffered = 1 << 20 // the largest pipe
	buffer := make([]byte, 16<<10)
	for total := 0; total <= mostBuffered; {
		var n int
		err := portable.WithFD(o.from, func(fd int) (err error) {
			n, err = unix.Read(fd, buffer)
			return err
		})
		if n <= 0 {
			return !errors.Is(err, unix.EAGAIN)
		}
		_, _ = o.to.Write(buffer[:n])
		total += n
	}
	return false
}
