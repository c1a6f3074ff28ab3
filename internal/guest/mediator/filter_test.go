//go:build linux

package mediator

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"paddock/internal/sys/userns"
)

const (
	allowed = unix.SECCOMP_RET_ALLOW
	asked   = unix.SECCOMP_RET_USER_NOTIF
	failed  = unix.SECCOMP_RET_ERRNO
)

// judge runs a filter on one system call.
func judge(t rapid.TB, rules filterRules, arch, number uint32, arguments ...uint32) uint32 {
	var raw []bpf.RawInstruction
	for _, i := range commandFilter(rules) {
		raw = append(raw, bpf.RawInstruction{Op: i.Code, Jt: i.Jt, Jf: i.Jf, K: i.K})
	}
	program, _ := bpf.Disassemble(raw)
	machine, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	// This machine loads words big-endian, where the kernel's loads them natively.
	call := make([]byte, 64)
	binary.BigEndian.PutUint32(call[archOffset:], arch)
	binary.BigEndian.PutUint32(call[numberOffset:], number)
	for i, value := range arguments {
		binary.BigEndian.PutUint32(call[argument(i+1).offset():], value)
	}
	got, err := machine.Run(call)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(got)
}

func TestCommandFilter(t *testing.T) {
	usual := filterRules{user: userns.Owner{UID: 1000, GID: 50}, guardsFolders: true, easesChown: true, hasRange: true}
	nested, noListener, build := usual, usual, filterRules{}
	nested.nested = true
	noListener.noListener, noListener.hasRange = true, false
	type args = []uint32
	for name, c := range map[string]struct {
		rules  filterRules
		number uint32
		args   args
		want   uint32
	}{
		"read":                        {usual, unix.SYS_READ, nil, allowed},
		"fork":                        {usual, unix.SYS_CLONE, args{uint32(unix.SIGCHLD)}, allowed},
		"a user namespace":            {usual, unix.SYS_CLONE, args{unix.CLONE_NEWUSER | unix.CLONE_NEWNS}, asked},
		"a mount namespace":           {usual, unix.SYS_UNSHARE, args{unix.CLONE_NEWNS}, asked},
		"mount":                       {usual, unix.SYS_MOUNT, nil, failed | uint32(unix.EPERM)},
		"a namespace when nested":     {nested, unix.SYS_UNSHARE, args{unix.CLONE_NEWUSER}, allowed},
		"mount when nested":           {nested, unix.SYS_MOUNT, nil, allowed},
		"a namespace when noListener": {noListener, unix.SYS_UNSHARE, args{unix.CLONE_NEWUSER}, failed | uint32(unix.EPERM)},
		"chown to the user":           {usual, unix.SYS_FCHOWN, args{3, 1000, 50}, allowed},
		"chown of nothing":            {usual, unix.SYS_FCHOWNAT, args{3, 0, unchangedID, unchangedID}, allowed},
		"chown to another group":      {usual, unix.SYS_FCHOWN, args{3, unchangedID, 1000}, asked},
		"chown to another user":       {usual, unix.SYS_FCHOWNAT, args{3, 0, 0, 50}, asked},
		"chown when noListener":       {noListener, unix.SYS_FCHOWN, args{3, 0, 0}, failed},
		"chown in a build":            {build, unix.SYS_FCHOWN, args{3, 5, 5}, allowed},
		"chmod":                       {usual, unix.SYS_FCHMOD, args{3, 0o1777}, allowed},
		"chmod u+s":                   {usual, unix.SYS_FCHMODAT, args{3, 0, 0o4755}, asked},
		"chmod g+s":                   {usual, unix.SYS_FCHMODAT2, args{3, 0, 0o2755}, asked},
		"chmod u+s in a build":        {build, unix.SYS_FCHMOD, args{3, 0o4755}, allowed},
		"create":                      {usual, unix.SYS_OPENAT, args{3, 0, unix.O_CREAT, 0o666}, allowed},
		"create set-UID":              {usual, unix.SYS_OPENAT, args{3, 0, unix.O_CREAT, 0o4755}, asked},
		"create it without a name":    {usual, unix.SYS_OPENAT, args{3, 0, unix.O_TMPFILE, 0o4755}, asked},
		"open with a stale mode":      {usual, unix.SYS_OPENAT, args{3, 0, unix.O_DIRECTORY, 0o4755}, allowed},
		"a set-UID node":              {usual, unix.SYS_MKNODAT, args{3, 0, unix.S_IFREG | 0o4755}, asked},
		"a pipe":                      {usual, unix.SYS_MKNODAT, args{3, 0, unix.S_IFIFO | 0o666}, allowed},
		"openat2":                     {usual, unix.SYS_OPENAT2, nil, failed | uint32(unix.ENOSYS)},
		"openat2 when nested":         {nested, unix.SYS_OPENAT2, nil, asked},
		"openat2 in a build":          {build, unix.SYS_OPENAT2, nil, allowed},
		"an access control list":      {usual, unix.SYS_FSETXATTR, args{3, 0, 0, 28}, allowed},
		"file capabilities":           {usual, unix.SYS_FSETXATTR, args{3, 0, 0, 20}, asked},
		"stay the user":               {usual, unix.SYS_SETRESUID, args{unchangedID, 1000, 1000}, allowed},
		"become another":              {usual, unix.SYS_SETRESUID, args{unchangedID, unchangedID, 0}, asked},
	} {
		if got := judge(t, c.rules, nativeArch, c.number, c.args...); got != c.want {
			t.Errorf("%s: verdict %#x, want %#x", name, got, c.want)
		}
	}
}

func TestEveryBoxIsRefusedTheSameCalls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flag := func(name string) bool { return rapid.Bool().Draw(t, name) }
		rules := filterRules{
			user:   userns.Owner{UID: rapid.IntRange(0, 65535).Draw(t, "user"), GID: rapid.IntRange(0, 65535).Draw(t, "group")},
			nested: flag("nested"), guardsFolders: flag("guards"), easesChown: flag("eases"), hasRange: flag("range"), noListener: flag("noListener"),
		}
		for name, c := range map[string]struct{ number, arg0, arg1, want uint32 }{
			"TCP":           {unix.SYS_SOCKET, unix.AF_INET6, 0, allowed},
			"terminal size": {unix.SYS_IOCTL, 0, unix.TIOCGWINSZ, allowed},
			"clone3":        {unix.SYS_CLONE3, 0, 0, failed | uint32(unix.ENOSYS)},
			"keyring":       {unix.SYS_KEYCTL, 0, 0, failed | uint32(unix.EPERM)},
			"vsock":         {unix.SYS_SOCKET, unix.AF_VSOCK, 0, failed | uint32(unix.EAFNOSUPPORT)},
			"typing":        {unix.SYS_IOCTL, 0, unix.TIOCSTI, failed | uint32(unix.EPERM)},
			"x32":           {0x40000000 | unix.SYS_READ, 0, 0, failed | uint32(unix.ENOSYS)},
		} {
			if got := judge(t, rules, nativeArch, c.number, c.arg0, c.arg1); got != c.want {
				t.Errorf("%s: verdict %#x, want %#x", name, got, c.want)
			}
		}
		if judge(t, rules, unix.AUDIT_ARCH_I386, rapid.Uint32().Draw(t, "number")) == allowed {
			t.Error("a 32-bit call is allowed")
		}
	})
}
