//go:build linux

package spawn

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A command on a terminal must not lead its own session. If it did, its exit
// would hang up on `nohup job &` before nohup has started, and the kernel would
// ignore Ctrl-Z. So a fork of init leads the session, as a login shell would.
// The box's image may hold no program for that, and a fork of a Go process can
// make only raw system calls: hence this file.

const signalSetSize = 8

// A rawLaunch holds everything that the fork needs, allocated beforehand.
type rawLaunch struct {
	program, dir *byte
	root         *byte // or nil
	argv, env    []*byte
	credential   syscall.Credential
	streams      [3]uintptr
	terminal     uintptr
	namespace    uintptr // or zero
	// failures is a pipe for the error number of a failed call. Exec closes it.
	failures uintptr
	// reports is a pipe for the command's PID, and then for each of its wait statuses.
	reports       uintptr
	noSignals     uint64
	defaultAction signalAction
	number, sent  int32
}

func newRawLaunch(p Program) (*rawLaunch, error) {
	r := &rawLaunch{credential: p.Credential, streams: p.Streams, terminal: uintptr(p.Terminal)}
	if p.Namespace != nil {
		r.namespace = p.Namespace.Fd()
	}
	var failures [5]error
	if p.Root != "" {
		r.root, failures[4] = syscall.BytePtrFromString(p.Root)
	}
	r.program, failures[0] = syscall.BytePtrFromString(p.Path)
	r.dir, failures[1] = syscall.BytePtrFromString(p.Dir)
	r.argv, failures[2] = syscall.SlicePtrFromStrings(p.Argv)
	r.env, failures[3] = syscall.SlicePtrFromStrings(p.Env)
	return r, errors.Join(failures[:]...)
}

// run calls fork on the confined thread. It returns the new child, and a function
// that waits for the exec, which the caller must call.
func (r *rawLaunch) run(fork func() (uintptr, syscall.Errno)) (pid int, execError func() error, err error) {
	failures, theirs, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer theirs.Close()
	r.failures = theirs.Fd()
	// Go's signal handlers cannot run in the fork.
	var all, before unix.Sigset_t
	all.Val[0] = math.MaxUint64
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &all, &before)
	child, errno := fork()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
	if errno != 0 {
		_ = failures.Close()
		return 0, nil, errno
	}
	return int(child), sync.OnceValue(func() error {
		defer failures.Close()
		if errno, failed := readNumber(failures); failed {
			return syscall.Errno(errno)
		}
		return nil
	}), nil
}

func readNumber(pipe *os.File) (number int32, found bool) {
	err := binary.Read(pipe, binary.NativeEndian, &number)
	return number, err == nil
}

// startForked is for what syscall.ForkExec cannot do. That enters no namespace,
// and holds up the Go runtime until exec, so the mediator could not answer the child.
func startForked(p Program) (pid int, err error) {
	r, err := newRawLaunch(p)
	if err != nil {
		return 0, err
	}
	pid, execError, err := r.run(r.forkCommand)
	if err != nil {
		return 0, err
	}
	return pid, execError()
}

// startUnderLeader does not wait for the exec, since a Ctrl-Z could stop the command before that.
func startUnderLeader(p Program) (Child, error) {
	r, err := newRawLaunch(p)
	if err != nil {
		return Child{}, err
	}
	reports, theirs, err := os.Pipe()
	if err != nil {
		return Child{}, err
	}
	r.reports = theirs.Fd()
	_, execError, err := r.run(r.forkLeader)
	_ = theirs.Close()
	pid, started := readNumber(reports)
	if !started {
		_ = reports.Close()
		if err == nil {
			err = execError()
		}
		return Child{}, cmp.Or[error](err, unix.ESRCH)
	}
	statuses := make(chan syscall.WaitStatus)
	go func() {
		defer close(statuses)
		defer reports.Close()
		for status, more := readNumber(reports); more; status, more = readNumber(reports) {
			statuses <- syscall.WaitStatus(status)
		}
	}()
	return Child{int(pid), statuses, execError}, nil
}

//go:nosplit
//go:norace
func rawCall(trap, a, b, c uintptr) (uintptr, syscall.Errno) {
	result, _, errno := syscall.RawSyscall6(trap, a, b, c, 0, 0, 0)
	return result, errno
}

//go:nosplit
//go:norace
func (r *rawLaunch) send(pipe uintptr, value int32) {
	r.sent = value
	_, _ = rawCall(unix.SYS_WRITE, pipe, uintptr(unsafe.Pointer(&r.sent)), unsafe.Sizeof(r.sent))
}

// must makes a call in a fork, which ends if it fails.
//
//go:nosplit
//go:norace
func (r *rawLaunch) must(trap, a, b, c uintptr) uintptr {
	result, errno := rawCall(trap, a, b, c)
	if errno != 0 {
		r.send(r.failures, int32(errno))
		_, _ = rawCall(unix.SYS_EXIT_GROUP, 1, 0, 0)
	}
	return result
}

// takeTerminal makes the caller's process group the foreground one.
//
//go:nosplit
//go:norace
func (r *rawLaunch) takeTerminal() {
	r.number = int32(r.must(unix.SYS_GETPID, 0, 0, 0))
	_, _ = rawCall(unix.SYS_IOCTL, r.terminal, unix.TIOCSPGRP, uintptr(unsafe.Pointer(&r.number)))
}

// forkCommand returns only in init.
//
//go:nosplit
//go:norace
func (r *rawLaunch) forkCommand() (uintptr, syscall.Errno) {
	command, errno := rawCall(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
	if command == 0 && errno == 0 {
		r.must(unix.SYS_SETSID, 0, 0, 0)
		r.exec()
	}
	return command, errno
}

// forkLeader returns only in init.
//
//go:nosplit
//go:norace
func (r *rawLaunch) forkLeader() (uintptr, syscall.Errno) {
	if leader, errno := rawCall(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0); leader != 0 || errno != 0 {
		return leader, errno
	}
	r.must(unix.SYS_SETSID, 0, 0, 0)
	r.must(unix.SYS_IOCTL, r.terminal, unix.TIOCSCTTY, 0)
	command := r.must(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
	if command == 0 {
		r.must(unix.SYS_SETPGID, 0, 0, 0)
		r.takeTerminal()
		r.send(r.reports, r.number)
		r.exec()
	}
	// Copies of other commands' pipes would keep those from ending.
	r.reports = r.must(unix.SYS_DUP3, r.reports, 0, 0)
	r.terminal = r.must(unix.SYS_DUP3, r.terminal, 1, 0)
	if _, errno := rawCall(unix.SYS_CLOSE_RANGE, 2, math.MaxUint32, 0); errno != 0 {
		// A cluster's node may have a kernel from before Linux 5.9.
		for fd := uintptr(2); fd < 1<<14; fd++ {
			_, _ = rawCall(unix.SYS_CLOSE, fd, 0, 0)
		}
	}
	for {
		r.must(unix.SYS_WAIT4, command, uintptr(unsafe.Pointer(&r.number)), unix.WUNTRACED)
		const stopped = 0x7f
		status := r.number
		if status&0xff == stopped {
			r.send(r.reports, status)
			continue
		}
		// Our exit hangs up on the foreground group, so that must be ours, unless
		// the command was cut off and has left a shell or a job in charge.
		if signal := syscall.Signal(status & 0x7f); signal != unix.SIGHUP && signal != unix.SIGKILL {
			r.takeTerminal()
		}
		r.send(r.reports, status)
		r.must(unix.SYS_EXIT_GROUP, 0, 0, 0)
	}
}

//go:nosplit
//go:norace
func (r *rawLaunch) exec() {
	if r.namespace != 0 {
		r.must(unix.SYS_SETNS, r.namespace, unix.CLONE_NEWUSER, 0)
	}
	if r.root != nil {
		r.must(unix.SYS_CHROOT, uintptr(unsafe.Pointer(r.root)), 0, 0)
	}
	if groups := r.credential.Groups; !r.credential.NoSetGroups {
		r.must(unix.SYS_SETGROUPS, uintptr(len(groups)), uintptr(unsafe.Pointer(unsafe.SliceData(groups))), 0)
	}
	r.must(unix.SYS_SETGID, uintptr(r.credential.Gid), 0, 0)
	r.must(unix.SYS_SETUID, uintptr(r.credential.Uid), 0, 0)
	r.must(unix.SYS_CHDIR, uintptr(unsafe.Pointer(r.dir)), 0, 0)
	for fd := range r.streams {
		r.must(unix.SYS_DUP3, r.streams[fd], uintptr(fd), 0)
	}
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTERM), uintptr(unsafe.Pointer(&r.defaultAction)), 0, signalSetSize, 0, 0)
	_, _, _ = syscall.RawSyscall6(unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, uintptr(unsafe.Pointer(&r.noSignals)), 0, signalSetSize, 0, 0)
	r.must(unix.SYS_EXECVE, uintptr(unsafe.Pointer(r.program)),
		uintptr(unsafe.Pointer(unsafe.SliceData(r.argv))), uintptr(unsafe.Pointer(unsafe.SliceData(r.env))))
}
