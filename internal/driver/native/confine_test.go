//go:build linux

package native

import (
	"encoding/binary"
	"runtime"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

func TestSystemCallFilter(t *testing.T) {
	var raw []bpf.RawInstruction
	for _, i := range systemCallFilter() {
		raw = append(raw, bpf.RawInstruction{Op: i.Code, Jt: i.Jt, Jf: i.Jf, K: i.K})
	}
	program, _ := bpf.Disassemble(raw)
	machine, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	native := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	const allow, errno = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO
	for name, c := range map[string]struct{ arch, number, arg0, arg1, want uint32 }{
		"read":                 {native, unix.SYS_READ, 0, 0, allow},
		"fork":                 {native, unix.SYS_CLONE, uint32(unix.SIGCHLD), 0, allow},
		"TCP":                  {native, unix.SYS_SOCKET, unix.AF_INET6, 0, allow},
		"terminal size":        {native, unix.SYS_IOCTL, 0, unix.TIOCGWINSZ, allow},
		"clone user namespace": {native, unix.SYS_CLONE, unix.CLONE_NEWUSER | unix.CLONE_NEWNS, 0, errno | uint32(unix.EPERM)},
		"unshare it":           {native, unix.SYS_UNSHARE, unix.CLONE_NEWUSER, 0, errno | uint32(unix.EPERM)},
		"clone3":               {native, unix.SYS_CLONE3, 0, 0, errno | uint32(unix.ENOSYS)},
		"keyring":              {native, unix.SYS_KEYCTL, 0, 0, errno | uint32(unix.EPERM)},
		"vsock":                {native, unix.SYS_SOCKET, unix.AF_VSOCK, 0, errno | uint32(unix.EAFNOSUPPORT)},
		"typing":               {native, unix.SYS_IOCTL, 0, unix.TIOCSTI, errno | uint32(unix.EPERM)},
		"x32":                  {native, 0x40000000 | unix.SYS_READ, 0, 0, errno | uint32(unix.ENOSYS)},
		"32-bit":               {unix.AUDIT_ARCH_I386, 3, 0, 0, unix.SECCOMP_RET_KILL_PROCESS},
	} {
		// This machine loads words big-endian, where the kernel's loads them natively.
		call := make([]byte, 64)
		for offset, word := range map[int]uint32{archOffset: c.arch, numberOffset: c.number, arg0Offset: c.arg0, arg1Offset: c.arg1} {
			binary.BigEndian.PutUint32(call[offset:], word)
		}
		if got, err := machine.Run(call); err != nil || uint32(got) != c.want {
			t.Errorf("%s: verdict %#x (%v), want %#x", name, got, err, c.want)
		}
	}
}
