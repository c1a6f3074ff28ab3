//go:build linux

package mediator

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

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
