// Package terminal relays between the user's terminal and one of a box's own. The
// user's is never handed over, since a box could type into it.
package terminal

import (
	"cmp"
	"io"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"paddock/internal/guest/screen"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/termfilter"
)

// A Size is that of a terminal. Its width and height in pixels may be zero.
type Size = screen.Size

// Resize sets the size of a terminal, which tells the programs on it.
func Resize(master *os.File, size Size) error {
	window := unix.Winsize{Col: size.Columns, Row: size.Rows, Xpixel: size.Width, Ypixel: size.Height}
	return portable.WithFD(master, func(fd int) error { return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &window) })
}

// Pollable takes over a terminal's master, and returns one whose reads can be interrupted.
func Pollable(master *os.File) (*os.File, error) {
	defer master.Close()
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), master.Name()), nil
}

// FileOf returns a stream's file if that is a terminal, and else nil.
func FileOf[Stream any](stream Stream) *os.File {
	file, isFile := any(stream).(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return nil
	}
	return file
}

// Feed is Relay.Start for input that is no terminal, and may be nil.
func Feed(keys io.Writer, in io.Reader) {
	if in != nil {
		// The bare interface keeps io.Copy from splicing, which a terminal refuses.
		go func() { _, _ = io.Copy(struct{ io.Writer }{keys}, in) }()
	}
}

// Screen is Relay.Screen for output that need not be a terminal, and may be nil.
func Screen(out io.Writer) io.Writer { return termfilter.IfTerminal(cmp.Or(out, io.Discard), nil) }
