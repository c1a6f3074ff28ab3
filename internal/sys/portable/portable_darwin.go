package portable

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Each name means what portable_linux.go says, unless its comment differs.
const (
	PathOnly       = unix.O_RDONLY | unix.O_NONBLOCK
	TimeOmit       = -2
	TimeNow        = -1
	FileClock      = unix.CLOCK_REALTIME
	EmptyPath      = 0
	UnlinkedFolder = unix.EPERM

	GetTermios, SetTermios                  = unix.TIOCGETA, unix.TIOCSETA
	EntryLengthAt, EntryTypeAt, EntryNameAt = 16, 20, 21
)

// The kernel refuses O_NOFOLLOW beside this flag.
func noLinks(flags int) int { return flags&^unix.O_NOFOLLOW | unix.O_NOFOLLOW_ANY | unix.O_CLOEXEC }

func OpenNoLinks(path string, flags int) (int, error) { return unix.Open(path, noLinks(flags), 0) }

func openBeneath(dir int, path string, flags int) (int, error) {
	if !filepath.IsLocal(path) {
		return -1, unix.EXDEV
	}
	return unix.Openat(dir, path, noLinks(flags), 0)
}

func ReadEntries(dir int, buffer []byte) (int, error) { return unix.ReadDirent(dir, buffer) }

func StatAt(dir int, name string, stat *unix.Stat_t) error {
	if name == "" {
		return unix.Fstat(dir, stat)
	}
	return unix.Fstatat(dir, name, stat, unix.AT_SYMLINK_NOFOLLOW)
}

func QuickStatAt(dir int, name string, stat *unix.Stat_t) bool { return StatAt(dir, name, stat) == nil }

func Identity(path string) string {
	var stat unix.Stat_t
	_ = unix.Lstat(path, &stat)
	return fmt.Sprintf("%x.%x.%x", stat.Ino, stat.Btim.Sec, stat.Btim.Nsec)
}

func CopyRange(source, target int, offset *int64, count int) (int, error) {
	buffer := make([]byte, min(count, 1<<20))
	n, err := unix.Pread(source, buffer, *offset)
	if n > 0 {
		n, err = unix.Write(target, buffer[:n])
	}
	*offset += int64(max(n, 0))
	return n, err
}

// MakeNode is needed for the layers of native boxes only.
func MakeNode(int, string, uint32) error { return errors.ErrUnsupported }

func SyncFilesystem(fd int) error {
	_ = unix.Sync()
	_, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0)
	return err
}

// IsLocalDisk says no, so that no caller relies on file times.
func IsLocalDisk(int) bool { return false }

func BootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

// EndsWithThread has no equal here: the child runs to its end.
func EndsWithThread() *unix.SysProcAttr { return nil }

// closingOnExec keeps forks away until what open made is marked.
func closingOnExec(open func() ([]int, error)) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := open()
	if err != nil {
		return err
	}
	for _, fd := range fds {
		unix.CloseOnExec(fd)
	}
	return nil
}

func Pipe(int) (ends [2]int, err error) {
	if err := closingOnExec(func() ([]int, error) { return ends[:], unix.Pipe(ends[:]) }); err != nil {
		return ends, err
	}
	if err := unix.SetNonblock(ends[0], true); err != nil {
		return ends, err
	}
	return ends, unix.SetNonblock(ends[1], true)
}

// Splice is needed only for a network that Paddock carries.
func Splice(int, int, int) (int, error) { return 0, errors.ErrUnsupported }

func Socket(domain, kind, protocol int) (fd int, err error) {
	err = closingOnExec(func() ([]int, error) {
		fd, err = unix.Socket(domain, kind, protocol)
		return []int{fd}, err
	})
	return fd, err
}

func Accept(listener int) (fd int, from unix.Sockaddr, err error) {
	err = closingOnExec(func() ([]int, error) {
		fd, from, err = unix.Accept(listener)
		return []int{fd}, err
	})
	return fd, from, err
}

func ReceiveFiles(fd int, data, control []byte) (size, controlSize int, err error) {
	err = closingOnExec(func() (fds []int, err error) {
		size, controlSize, _, _, err = unix.Recvmsg(fd, data, control, 0)
		messages, _ := unix.ParseSocketControlMessage(control[:controlSize])
		for _, message := range messages {
			some, _ := unix.ParseUnixRights(&message)
			fds = append(fds, some...)
		}
		return fds, err
	})
	return size, controlSize, err
}

// AtSocket takes a path of at most 103 bytes.
func AtSocket(path string, use func(unix.Sockaddr) error) error {
	return use(&unix.SockaddrUnix{Name: path})
}

func SocketPair(kind int) (ends [2]int, err error) {
	err = closingOnExec(func() ([]int, error) {
		ends, err = unix.Socketpair(unix.AF_UNIX, kind, 0)
		return ends[:], err
	})
	return ends, err
}

// AppearAs does nothing, as macOS has no user namespaces.
func AppearAs(*syscall.SysProcAttr, int, int) {}

func readNow(fd uintptr, buffer []byte) (int, error) {
	length, err := unix.Read(int(fd), buffer)
	return max(length, 0), err
}

func writeNow(fd uintptr, data []byte) (int, error) {
	length, err := unix.Write(int(fd), data)
	return max(length, 0), err
}

// ReopenTerminal always fails, since macOS cannot poll a terminal.
func ReopenTerminal(*os.File) (*os.File, error) { return nil, errors.ErrUnsupported }

func Yield(leader int) { _ = unix.Setpriority(unix.PRIO_PGRP, leader, 19) }
