//go:build linux

package native

import (
	"cmp"
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// keptCapabilities let root manage the box's files, users and processes, and
// nothing else. CAP_NET_RAW would let it forge the supervisor's packets.
const keptCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETPCAP | 1<<unix.CAP_NET_BIND_SERVICE |
	1<<unix.CAP_SYS_CHROOT | 1<<unix.CAP_AUDIT_WRITE | 1<<unix.CAP_SETFCAP

// confineThread limits the calling thread, and so every process that it starts.
// It leaves no_new_privs off, so that su and sudo work within the box.
func confineThread() error {
	// Loading the filter needs a capability that goes last.
	return cmp.Or(limitCapabilities(), loadFilter(systemCallFilter(), 0), shedCapabilities())
}

func limitCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		if keptCapabilities&(1<<capability) != 0 {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err == unix.EINVAL {
			break // past the kernel's last
		} else if err != nil {
			return powerless{fmt.Errorf("drop capabilities: %w", err)}
		}
	}
	return nil
}

func shedCapabilities() error {
	// An empty inheritable set also empties the ambient one.
	sets := [2]unix.CapUserData{{Effective: keptCapabilities, Permitted: keptCapabilities}}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}

func loadFilter(filter instructions, flags uintptr) error {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("load the system call filter: %w", errno)
	}
	return nil
}

// Offsets in the kernel's struct seccomp_data, on little-endian machines.
const (
	numberOffset = 0
	archOffset   = 4
	arg0Offset   = 16
	arg1Offset   = 24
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

// systemCallFilter refuses what namespaces do not separate, and the parts of
// the kernel that exploits favour. Most other privileged calls already fail for
// want of a capability.
func systemCallFilter() instructions {
	allow := verdict(unix.SECCOMP_RET_ALLOW)
	code := ifAmong([]uint32{unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_FSOPEN}, refuse(unix.EPERM))
	// A new user namespace would bring every capability back.
	code = append(code, ifAmong([]uint32{unix.SYS_CLONE, unix.SYS_UNSHARE},
		load(arg0Offset), skip(unix.BPF_JSET, unix.CLONE_NEWUSER, 0, 1), refuse(unix.EPERM), allow)...)
	return filterWith(code)
}

// engineFilter leaves a nested engine its namespaces, mounts and packet sockets.
// Runtimes do without keyrings only if there seem to be none.
func engineFilter() instructions {
	return filterWith(ifAmong([]uint32{unix.SYS_KEYCTL}, refuse(unix.ENOSYS)), unix.AF_PACKET)
}

// filterWith is what the two have in common, around their own rules on a call's number.
func filterWith(own instructions, moreFamilies ...uint32) instructions {
	const x32Bit = 0x40000000
	allow := verdict(unix.SECCOMP_RET_ALLOW)
	arch := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		arch = unix.AUDIT_ARCH_AARCH64
	}
	// Another calling convention has other numbers, and would slip past the rest.
	code := instructions{
		load(archOffset), skip(unix.BPF_JEQ, arch, 1, 0), verdict(unix.SECCOMP_RET_KILL_PROCESS),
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
	families := ifAmong(append(moreFamilies, unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK), allow)
	code = append(code, ifAmong([]uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR},
		append(append(instructions{load(arg0Offset)}, families...), refuse(unix.EAFNOSUPPORT))...)...)
	// These type into a terminal.
	typing := ifAmong([]uint32{unix.TIOCSTI, unix.TIOCLINUX}, refuse(unix.EPERM))
	code = append(code, ifAmong([]uint32{unix.SYS_IOCTL}, append(instructions{load(arg1Offset)}, typing...)...)...)
	return append(code, allow)
}
