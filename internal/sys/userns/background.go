package userns

import (
	"fmt"
	"os"
	"os/exec"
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
