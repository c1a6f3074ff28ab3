//go:build linux

package mediator

import "golang.org/x/sys/unix"

// A callKind is a group of system calls that init is asked about.
type callKind int

const (
	changesOwner   callKind = iota // value is the user, and the group follows
	changesMode                    // value is the mode
	setsAttribute                  // value is the name; then come the content, its size and flags
	createsFile                    // value is the mode
	makesNode                      // value is the mode, and the device follows
	opensByRequest                 // value is the address of a struct open_how
	changesUser                    // value is the last of the user IDs, which start at the first argument
)

// An argument is the position of one in a system call, counted from 1. Zero is none.
type argument int

// offset is where the filter finds its lower half.
func (a argument) offset() uint32 { return arg0Offset + 8*uint32(a-1) }

// A watchedCall says where a system call has its arguments. The filter and
// init's answers are both made from these.
type watchedCall struct {
	number uint32
	kind   callKind
	// fd is the file itself if there is no path, and else the folder that the path starts from.
	fd, path  argument
	value     argument
	flags     argument // AT_ flags
	openFlags argument
	noFollow  bool
}

func watchedCalls() []watchedCall {
	return append([]watchedCall{
		{number: unix.SYS_OPENAT, kind: createsFile, fd: 1, path: 2, openFlags: 3, value: 4},
		{number: unix.SYS_OPENAT2, kind: opensByRequest, fd: 1, path: 2, value: 3},
		{number: unix.SYS_MKNODAT, kind: makesNode, fd: 1, path: 2, value: 3},
		{number: unix.SYS_FCHOWN, kind: changesOwner, fd: 1, value: 2},
		{number: unix.SYS_FCHOWNAT, kind: changesOwner, fd: 1, path: 2, value: 3, flags: 5},
		{number: unix.SYS_FCHMOD, kind: changesMode, fd: 1, value: 2},
		{number: unix.SYS_FCHMODAT, kind: changesMode, fd: 1, path: 2, value: 3},
		{number: unix.SYS_FCHMODAT2, kind: changesMode, fd: 1, path: 2, value: 3, flags: 4},
		{number: unix.SYS_SETXATTR, kind: setsAttribute, path: 1, value: 2},
		{number: unix.SYS_LSETXATTR, kind: setsAttribute, path: 1, value: 2, noFollow: true},
		{number: unix.SYS_FSETXATTR, kind: setsAttribute, fd: 1, value: 2},
		{number: unix.SYS_SETUID, kind: changesUser, value: 1},
		{number: unix.SYS_SETFSUID, kind: changesUser, value: 1},
		{number: unix.SYS_SETREUID, kind: changesUser, value: 2},
		{number: unix.SYS_SETRESUID, kind: changesUser, value: 3},
	}, olderCalls()...)
}
