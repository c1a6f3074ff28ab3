package portable

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Quick is a pipe or terminal that does not block, read and written without telling Go's
// scheduler. That wakes a thread of its own for a system call, which in a process that
// was asleep costs more than the call. A key and its echo pass four such processes.
type Quick struct{ raw syscall.RawConn }

// Quicken returns a Quick for a file that does not block, and else the file. Deadlines and Close work as before.
func Quicken(file *os.File) io.ReadWriter {
	flags := 0
	_ = WithFD(file, func(fd int) (err error) {
		flags, err = unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		return err
	})
	raw, err := file.SyscallConn()
	if err != nil || flags <= 0 || flags&unix.O_NONBLOCK == 0 {
		return file
	}
	return Quick{raw}
}

// Read gathers a flood, which a terminal hands out in small parts, and returns a little at once.
func (q Quick) Read(buffer []byte) (total int, err error) {
	const little, enough = 256, 16 << 10
	waitErr := q.raw.Read(func(fd uintptr) bool {
		for {
			var length int
			length, err = readNow(fd, buffer[total:])
			total += length
			if length == 0 || total < little || total >= min(enough, len(buffer)) {
				return total > 0 || !errors.Is(err, unix.EAGAIN)
			}
		}
	})
	switch {
	case total > 0:
		return total, nil
	case waitErr != nil:
		return 0, waitErr
	case err == nil && len(buffer) > 0:
		return 0, io.EOF
	}
	return 0, err
}

func (q Quick) Write(data []byte) (total int, err error) {
	waitErr := q.raw.Write(func(fd uintptr) bool {
		for err = nil; total < len(data) && err == nil; {
			var length int
			length, err = writeNow(fd, data[total:])
			total += length
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return total, waitErr
	}
	return total, err
}

// WriteNow gives a Quick what it has room for, and returns the rest. Any other writer gets nothing.
func WriteNow(to io.Writer, data []byte) (rest []byte) {
	if q, isQuick := to.(Quick); isQuick && len(data) > 0 {
		_ = q.raw.Control(func(fd uintptr) {
			length, _ := writeNow(fd, data)
			data = data[length:]
		})
	}
	return data
}
