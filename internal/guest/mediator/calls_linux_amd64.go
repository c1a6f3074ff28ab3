package mediator

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_X86_64

// olderCalls are those that newer architectures do without.
func olderCalls() []watchedCall {
	return []watchedCall{
		{number: unix.SYS_OPEN, kind: createsFile, path: 1, openFlags: 2, value: 3},
		{number: unix.SYS_CREAT, kind: createsFile, path: 1, value: 2},
		{number: unix.SYS_MKNOD, kind: makesNode, path: 1, value: 2},
		{number: unix.SYS_CHOWN, kind: changesOwner, path: 1, value: 2},
		{number: unix.SYS_LCHOWN, kind: changesOwner, path: 1, value: 2, noFollow: true},
		{number: unix.SYS_CHMOD, kind: changesMode, path: 1, value: 2},
	}
}
