//go:build linux

package userns

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
	"paddock/internal/sys/wire"
)

// A Child is this binary in a role, in a session of its own so that the
// terminal's signals do not reach it.
type Child struct {
	PID   int
	PidFD int
	Conn  *wire.Conn
}

// Spawn starts a role in the given new namespaces, which may be none. In a new
// user namespace the child has every capability but no IDs yet: it must wait
// for a message, which the caller sends after MapIDs.
func Spawn(role string, namespaces uintptr, env []string) (*Child, error) {
	// By its path, not /proc/self/exe: the binary then lies on a mount of the
	// child's own namespace, which the child can make read-only.
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return SpawnProgram(self, role, namespaces, env)
}

// SpawnProgram is Spawn with this binary's path given.
func SpawnProgram(self, role string, namespaces uintptr, env []string) (*Child, error) {
	pair, err := portable.SocketPair(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer unix.Close(pair[1])
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	// Whatever our caller left open must not reach a box or outlive us.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("this kernel is too old, boxes need Linux 5.12 or later: %w", err)
	}
	child := &Child{Conn: wire.FromFD(pair[0])}
	attributes := &syscall.SysProcAttr{Cloneflags: namespaces, Setsid: true, PidFD: &child.PidFD}
	if namespaces&unix.CLONE_NEWUSER != 0 {
		// Go would copy our memory, to be free to write ID maps before exec; we write them after.
		attributes.Cloneflags |= unix.CLONE_VM | unix.CLONE_VFORK
		// Ambient capabilities survive exec, so the IDs can be mapped while the child starts.
		for capability := range uintptr(unix.CAP_LAST_CAP + 1) {
			attributes.AmbientCaps = append(attributes.AmbientCaps, capability)
		}
	}
	child.PID, err = syscall.ForkExec(self, []string{role}, &syscall.ProcAttr{
		Dir: "/", Env: env, Sys: attributes,
		Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), uintptr(pair[1])},
	})
	if err != nil {
		child.Conn.Close()
		return nil, Explain(fmt.Errorf("start %s: %w", role, err))
	}
	return child, nil
}

// MapIDs starts mapping the invoking user to owner in the child's user
// namespace. The caller must call wait, once.
func (c *Child) MapIDs(owner Owner) (wait func() error) {
	written := startMaps(c.PID, owner)
	return func() error {
		if err := written(); err != nil {
			return Explain(fmt.Errorf("map user IDs: %w", err))
		}
		return nil
	}
}

// Stop kills the child and returns once it is gone.
func (c *Child) Stop() {
	_ = unix.PidfdSendSignal(c.PidFD, unix.SIGKILL, nil, 0)
	c.reap()
	c.Conn.Close()
}

// Release lets the child live on by itself.
func (c *Child) Release() {
	c.Conn.Close()
	go c.reap()
}

func (c *Child) reap() {
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PIDFD, c.PidFD, &info, unix.WEXITED, nil), unix.EINTR) {
	}
	_ = unix.Close(c.PidFD)
}

func (t Job[In, Out]) runInNamespace(ctx context.Context, input In, files []*os.File) (Out, error) {
	var result jobResult[Out]
	child, err := Spawn(t.Name, unix.CLONE_NEWUSER, nil)
	if err != nil {
		return result.Output, err
	}
	defer child.Stop()
	defer context.AfterFunc(ctx, child.Conn.Close)()
	if err := child.MapIDs(Root)(); err != nil {
		return result.Output, err
	}
	if err = wire.Send(child.Conn, input, files...); err == nil {
		result, _, err = wire.Receive[jobResult[Out]](child.Conn)
	}
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case err != nil:
		err = fmt.Errorf("%s ended early: %w", t.Name, err)
	case result.Error != "":
		err = explainJob(result.Error)
	}
	return result.Output, err
}
