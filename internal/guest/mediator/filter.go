//go:build linux

package mediator

import (
	"fmt"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/userns"
)

// Offsets in the kernel's struct seccomp_data, on little-endian machines.
const (
	numberOffset = 0
	archOffset   = 4
	arg0Offset   = 16
	arg1Offset   = 24
)

const (
	// unchangedID is -1, which leaves an owner or a user as it is.
	unchangedID = math.MaxUint32
	setIDBits   = unix.S_ISUID | unix.S_ISGID
	// anyNamespace lacks CLONE_NEWTIME, whose bit means something else to clone.
	anyNamespace = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
		unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP
)

type instructions = []unix.SockFilter

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func skip(test uint16, value uint32, ifTrue, ifFalse int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
}

func verdict(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

func allow() unix.SockFilter                  { return verdict(unix.SECCOMP_RET_ALLOW) }
func askInit() unix.SockFilter                { return verdict(unix.SECCOMP_RET_USER_NOTIF) }
func refuse(errno unix.Errno) unix.SockFilter { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// ifAmong runs then if the loaded word is one of values, and else goes on.
func ifAmong(values []uint32, then ...unix.SockFilter) instructions {
	var code instructions
	for i, value := range values {
		miss := 0
		if i == len(values)-1 {
			miss = len(then)
		}
		code = append(code, skip(unix.BPF_JEQ, value, len(values)-1-i, miss))
	}
	return append(code, then...)
}

// filterRules are what the filters of two boxes' commands may differ in.
type filterRules struct {
	user userns.Owner
	// nested lets commands make namespaces, and mount in those.
	nested bool
	// guardsFolders says that the box can write to folders of the user's.
	guardsFolders bool
	// easesChown lets chown succeed for owners that the box does not have.
	easesChown bool
	hasRange   bool
	// noListener says that init cannot be asked, so the filter must answer by itself.
	noListener bool
}

// commandFilter refuses what namespaces do not separate, and the parts of the
// kernel that exploits favour. Most other privileged calls already fail for want
// of a capability. It leaves to init the few calls that the mediator answers.
func commandFilter(rules filterRules) instructions {
	otherArch, newNamespace := askInit(), askInit()
	if rules.noListener {
		otherArch, newNamespace = verdict(unix.SECCOMP_RET_KILL_PROCESS), refuse(unix.EPERM)
	}
	var code instructions
	for _, call := range watchedCalls() {
		if check := rules.checkOf(call); check != nil {
			code = append(code, ifAmong([]uint32{call.number}, check...)...)
		}
	}
	if rules.guardsFolders {
		// It has the size out of a filter's sight, and programs fall back to setxattr.
		code = append(code, ifAmong([]uint32{unix.SYS_SETXATTRAT}, refuse(unix.ENOSYS))...)
	}
	if !rules.noListener {
		// The kernel would refuse a second listener, and only init can say why.
		code = append(code, ifAmong([]uint32{unix.SYS_SECCOMP},
			load(arg1Offset), skip(unix.BPF_JSET, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, 0, 1), askInit(), allow())...)
	}
	if !rules.nested {
		code = append(code, ifAmong([]uint32{unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_FSOPEN}, refuse(unix.EPERM))...)
		// A new user namespace would bring every capability back, and the others need one.
		code = append(code, ifAmong([]uint32{unix.SYS_CLONE, unix.SYS_UNSHARE},
			load(arg0Offset), skip(unix.BPF_JSET, anyNamespace, 0, 1), newNamespace, allow())...)
	}
	return filterWith(otherArch, code)
}

// checkOf returns the code that decides on a call by its arguments, or nil to
// allow it whatever they are. Nearly every call passes without a word to init.
func (r filterRules) checkOf(call watchedCall) instructions {
	if call.kind == changesOwner {
		return r.ownerCheck(call)
	}
	if !r.guardsFolders || r.noListener {
		return nil
	}
	switch call.kind {
	case opensByRequest:
		// Its mode is out of a filter's sight, and programs fall back to openat.
		// Some that make sandboxes, dabs among them, cannot do without it.
		if r.nested {
			return instructions{askInit()}
		}
		return instructions{refuse(unix.ENOSYS)}
	case setsAttribute:
		// Only these two sizes make a valid security.capability.
		size := call.value + 2
		return slices.Concat(instructions{load(size.offset())}, ifAmong([]uint32{20, 24}, askInit()), instructions{allow()})
	case changesUser:
		var code instructions
		for id := argument(1); id <= call.value; id++ {
			code = append(code, unlessOwn(id, r.user.UID, askInit())...)
		}
		return append(code, allow())
	}
	code := instructions{load(call.value.offset()), skip(unix.BPF_JSET, setIDBits, 0, 1), askInit(), allow()}
	if call.openFlags != 0 {
		// Without these flags, the mode is whatever was in its register.
		return append(instructions{load(call.openFlags.offset()), skip(unix.BPF_JSET, creatingFlags, 0, len(code)-1)}, code...)
	}
	return code
}

func (r filterRules) ownerCheck(call watchedCall) instructions {
	other := askInit()
	switch {
	case !r.easesChown, r.noListener && r.hasRange:
		return nil
	case r.noListener:
		other = verdict(unix.SECCOMP_RET_ERRNO) // error 0: it succeeds, and does nothing
	}
	return slices.Concat(unlessOwn(call.value, r.user.UID, other), unlessOwn(call.value+1, r.user.GID, other), instructions{allow()})
}

// unlessOwn ends in then if an argument names an ID other than own.
func unlessOwn(id argument, own int, then unix.SockFilter) instructions {
	return instructions{load(id.offset()), skip(unix.BPF_JEQ, uint32(own), 2, 0), skip(unix.BPF_JEQ, unchangedID, 1, 0), then}
}

// engineFilter leaves a nested engine its namespaces, mounts and packet sockets.
// Runtimes do without keyrings only if there seem to be none.
func engineFilter() instructions {
	noKeyrings := ifAmong([]uint32{unix.SYS_KEYCTL}, refuse(unix.ENOSYS))
	return filterWith(verdict(unix.SECCOMP_RET_KILL_PROCESS), noKeyrings, unix.AF_PACKET)
}

// filterWith puts the rules of every filter around its own, which start with the call's number loaded.
func filterWith(otherArch unix.SockFilter, own instructions, moreFamilies ...uint32) instructions {
	const x32Bit = 0x40000000
	// Another calling convention has other numbers, and would slip past the rest.
	code := instructions{
		load(archOffset), skip(unix.BPF_JEQ, nativeArch, 1, 0), otherArch,
		load(numberOffset), skip(unix.BPF_JGE, x32Bit, 0, 1), refuse(unix.ENOSYS),
	}
	code = append(code, own...)
	// Programs fall back from these when they seem absent. Their arguments, and
	// what io_uring goes on to do, are out of a filter's sight.
	code = append(code, ifAmong([]uint32{unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP}, refuse(unix.ENOSYS))...)
	code = append(code, ifAmong([]uint32{
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
		unix.SYS_SYSLOG, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_FANOTIFY_INIT,
	}, refuse(unix.EPERM))...)
	// Families such as AF_VSOCK reach past the network namespace.
	families := ifAmong(append(moreFamilies, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK), allow())
	code = append(code, ifAmong([]uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR},
		append(append(instructions{load(arg0Offset)}, families...), refuse(unix.EAFNOSUPPORT))...)...)
	// These type into a terminal.
	typing := ifAmong([]uint32{unix.TIOCSTI, unix.TIOCLINUX}, refuse(unix.EPERM))
	code = append(code, ifAmong([]uint32{unix.SYS_IOCTL}, append(instructions{load(arg1Offset)}, typing...)...)...)
	return append(code, allow())
}

// KeptCapabilities let root manage the box's files, users and processes, and
// nothing else. CAP_NET_RAW would let it forge the supervisor's packets.
const KeptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETPCAP | 1<<unix.CAP_NET_BIND_SERVICE |
	1<<unix.CAP_SYS_CHROOT | 1<<unix.CAP_AUDIT_WRITE | 1<<unix.CAP_SETFCAP

// LoadFilter filters the system calls of the calling thread, and of every process
// that it starts. It needs CAP_SYS_ADMIN.
func (m *Mediator) LoadFilter() error {
	rules := filterRules{user: m.User, nested: m.Nested, guardsFolders: len(m.UsersFolders) > 0, easesChown: m.EasesChown, hasRange: m.HasRange}
	const listen = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	filter := commandFilter(rules)
	// The second flag, from Linux 5.19, keeps signals from interrupting a call that is being answered.
	for _, flags := range []uintptr{listen | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, listen} {
		if listener, err := installFilter(filter, flags); err == nil {
			m.listener = listener
			return nil
		}
	}
	// A process has at most one listener, and a container's manager or WSL may have taken it.
	m.listener, rules.noListener = noFile, true
	_, err := installFilter(commandFilter(rules), 0)
	return err
}

// LoadEngineFilter gives this whole process the filter of a nested engine.
func LoadEngineFilter() error {
	_, err := installFilter(engineFilter(), unix.SECCOMP_FILTER_FLAG_TSYNC)
	return err
}

func installFilter(filter instructions, flags uintptr) (result int, err error) {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	returned, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return noFile, fmt.Errorf("load the system call filter: %w", errno)
	}
	return int(returned), nil
}
