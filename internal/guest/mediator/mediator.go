//go:build linux

// Package mediator filters a box's system calls, and answers those that a filter
// cannot judge alone. It runs in init, and the kernel holds the calling thread meanwhile.
//
// The caller's other threads may change its memory and files after init has
// looked. So init lets a call go on only where that could do no harm, and
// otherwise makes the call itself, on the file that it has looked at.
package mediator

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/userns"
)

const noFile = -1

// A Mediator serves one box. Set its fields, and then call LoadFilter and Start.
// In a box that has another's filter, the zero value only follows commands.
type Mediator struct {
	User     userns.Owner
	HasRange bool // the box has more IDs than its user's
	Nested   bool // commands may make namespaces
	// EasesChown lets chown succeed for owners that the box does not have.
	EasesChown bool
	// UsersFolders are the mounts in which all that the box writes must be the user's.
	UsersFolders []rootfs.Bind
	ByRoot       bool // the invoking user is root
	Layout       *rootfs.Layout
	// Record is a file on the host that holds the pending reclaim, if there is one.
	Record *os.File
	// Inner is the user namespace below a nested box's own, and else nil.
	Inner *os.File
	// EngineHasRun reports whether a nested engine, which is not under the filter, has started.
	EngineHasRun func() bool

	listener   int // or noFile
	proc       procFolder
	ownMounts  []ownMount
	uids, gids []user.IDMap     // those that the box has
	reclaims   *reclaimSchedule // nil if the box can write to no folder of the user's

	mutex   sync.Mutex
	running []*Command
}

// A notification is the kernel's struct seccomp_notif.
type notification struct {
	id                 uint64
	thread, flags      uint32
	number, arch       uint32
	instructionPointer uint64
	arguments          [6]uint64
}

// A response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32 // negative
	flags uint32
}

// errContinue answers a notification by letting the kernel make the call.
var errContinue = errors.New("the call goes on")

// A newDescriptor answers a notification with a file that the caller has been given.
type newDescriptor int

func (d newDescriptor) Error() string { return fmt.Sprintf("the call returns descriptor %d", int(d)) }

// Start must run once the box's root is in place, and before any command.
func (m *Mediator) Start() error {
	var err error
	m.proc, err = openProcFolder()
	if err != nil {
		return err
	}
	if len(m.UsersFolders) > 0 {
		m.ownMounts = findOwnMounts(m.Layout)
		m.reclaims = newReclaimSchedule(m)
	}
	if m.listener != noFile {
		go m.serve()
	}
	return nil
}

func (m *Mediator) serve() {
	// Most boxes never ask, and so need no thread for this.
	listener := awaitFirstNotification(m.listener)
	defer listener.Close()
	runtime.LockOSThread() // for good: the thread takes on its callers' roots and IDs
	if m.prepareThread() != nil {
		return // with the listener closed, the kernel fails every such call
	}
	for {
		var q notification
		err := m.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&q))
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT) {
			continue // a signal came, to us or to the caller
		}
		if err != nil {
			return
		}
		a := responseFor(q.id, m.decide(caller{m, q}))
		// This fails only if the caller has gone.
		_ = m.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&a))
	}
}

// prepareThread readies the calling thread for the methods of caller.
func (m *Mediator) prepareThread() (err error) {
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	if err := unix.Fchdir(int(m.proc)); err != nil {
		return err
	}
	m.uids, err = user.ParseIDMapFile("self/uid_map")
	if err != nil {
		return err
	}
	m.gids, err = user.ParseIDMapFile("self/gid_map")
	return err
}

func awaitFirstNotification(listener int) *os.File {
	_ = unix.SetNonblock(listener, true) // so that Go polls it; its ioctls block regardless
	file := os.NewFile(uintptr(listener), "filter")
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool { return isReady(listener, unix.POLLIN) })
	}
	return file
}

func isReady(fd int, event int16) bool {
	polled := []unix.PollFd{{Fd: int32(fd), Events: event}}
	for {
		_, err := unix.Poll(polled, 0)
		if !errors.Is(err, unix.EINTR) {
			return polled[0].Revents&event != 0
		}
	}
}

func (m *Mediator) ioctl(request uintptr, data unsafe.Pointer) error {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(m.listener), request, uintptr(data))
	if errno != 0 {
		return errno
	}
	return nil
}

func responseFor(id uint64, result error) response {
	descriptor, isDescriptor := errors.AsType[newDescriptor](result)
	switch {
	case result == nil, isDescriptor:
		return response{id: id, value: int64(descriptor)}
	case errors.Is(result, errContinue):
		return response{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	}
	errno := unix.EPERM
	errors.As(result, &errno)
	return response{id: id, errno: -int32(errno)}
}

// decide returns what the call is to return, or errContinue.
func (m *Mediator) decide(c caller) error {
	if c.arch != nativeArch {
		return m.refuseOtherArch(c)
	}
	if c.number == unix.SYS_CLONE || c.number == unix.SYS_UNSHARE {
		m.tell(c, namespaceCause)
		return unix.EPERM
	}
	if c.number == unix.SYS_SECCOMP {
		m.tell(c, listenerCause)
		return unix.EBUSY
	}
	calls := watchedCalls()
	i := slices.IndexFunc(calls, func(call watchedCall) bool { return call.number == c.number })
	if i < 0 {
		return fmt.Errorf("system call %d: %w", c.number, unix.ENOSYS)
	}
	switch call := calls[i]; call.kind {
	case changesOwner:
		return c.changeOwner(call)
	case changesMode:
		return c.changeMode(call)
	case setsAttribute:
		return c.setAttribute(call)
	case createsFile:
		return c.createFile(call)
	case opensByRequest:
		return c.openByRequest(call)
	case makesNode:
		return c.makeNode(call)
	}
	// Another user may go on to create files.
	m.reclaims.suspect()
	return errContinue
}
