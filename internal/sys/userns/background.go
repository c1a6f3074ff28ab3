package userns

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"
)

// StartInBackground starts a role in a session of its own, and returns a
// connection to it. Unlike Spawn it needs nothing of Linux, and makes no namespace.
func StartInBackground(role string, env []string) (conn *wire.Conn, pid int, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, 0, err
	}
	pair, err := portable.SocketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, 0, err
	}
	conn, theirs := wire.FromFD(pair[0]), os.NewFile(uintptr(pair[1]), "socket")
	defer theirs.Close()
	child := &exec.Cmd{
		Path: self, Args: []string{role}, Env: env, Dir: "/", ExtraFiles: []*os.File{theirs},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := child.Start(); err != nil {
		conn.Close()
		return nil, 0, fmt.Errorf("start %s: %w", role, err)
	}
	go func() { _ = child.Wait() }()
	return conn, child.Process.Pid, nil
}

// CloseInherited lets go of whatever the user's shell had left open, such as a pipe whose
// reader would wait for as long as a background role runs. Our own files all close on exec.
func CloseInherited() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > unix.Stderr && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}
