package filetree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"time"

	"paddock/internal/sys/portable"

	"golang.org/x/sys/unix"
)

// A Watcher reports new entries in folders. Closing one takes the kernel some
// milliseconds, also when the process ends.
type Watcher struct{ file *os.File }

// NewWatcher fails where the user has used up what the kernel allows.
func NewWatcher() (*Watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("inotify_init", err)
	}
	return &Watcher{os.NewFile(uintptr(fd), "inotify")}, nil
}

// Add watches a folder for entries that are made or moved there, and if asked,
// for changes to their content or mode. A folder keeps its number when it is added again or moved.
func (w *Watcher) Add(dir *Dir, writes bool) (watch int, err error) {
	mask := uint32(unix.IN_CREATE | unix.IN_MOVED_TO | unix.IN_MASK_ADD)
	if writes {
		mask |= unix.IN_MODIFY | unix.IN_ATTRIB
	}
	err = portable.WithFD(w.file, func(fd int) (err error) {
		// By its descriptor, as its path may lead through a link by now.
		watch, err = unix.InotifyAddWatch(fd, "/proc/self/fd/"+strconv.Itoa(dir.fd), mask)
		return dir.failure("watch", "", err)
	})
	return watch, err
}

// Next waits for changes, and returns none if there were none in that time.
func (w *Watcher) Next(timeout time.Duration) ([]Change, error) {
	if err := w.file.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return nil, err
	}
	var buffer [64 << 10]byte
	n, err := w.file.Read(buffer[:])
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, nil
	}
	var changes []Change
	for rest := buffer[:n]; len(rest) > 0; {
		// An inotify_event: the watch, the mask, a cookie, and the padded name's length.
		watch, mask := int32(binary.NativeEndian.Uint32(rest)), binary.NativeEndian.Uint32(rest[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
		changes = append(changes, Change{
			Watch: int(watch), Name: string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")),
			IsDir: mask&unix.IN_ISDIR != 0, Ended: mask&unix.IN_IGNORED != 0, Lost: mask&unix.IN_Q_OVERFLOW != 0,
		})
		rest = rest[end:]
	}
	return changes, err
}

// Close ends all watches, and a Next that waits.
func (w *Watcher) Close() { _ = w.file.Close() }
