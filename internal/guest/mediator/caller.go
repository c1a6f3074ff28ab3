//go:build linux

package mediator

import (
	"bytes"
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A caller is a thread of the box that waits for the mediator's answer. Its
// methods run on the mediator's thread, whose root and IDs they change for a
// moment, and whose working directory is /proc.
type caller struct {
	mediator *Mediator
	notification
}

// errUnreadable is a caller whose memory init may not read, as under Yama's strictest setting.
var errUnreadable = errors.New("the caller is out of init's sight")

func (c caller) argument(a argument) uint64 { return c.arguments[a-1] }

// entry names a file in the caller's folder of /proc.
func (c caller) entry(name string) string { return strconv.Itoa(int(c.thread)) + "/" + name }

// stillWaits proves that what was read under the caller's ID was the caller's.
func (c caller) stillWaits() bool {
	return c.mediator.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.id)) == nil
}

// readBytes returns fewer than size bytes where the caller's memory ends before.
func (c caller) readBytes(address argument, size int) ([]byte, error) {
	buffer := make([]byte, size)
	local := []unix.Iovec{{Base: &buffer[0], Len: uint64(size)}}
	remote := []unix.RemoteIovec{{Base: uintptr(c.argument(address)), Len: size}}
	length, err := unix.ProcessVMReadv(int(c.thread), local, remote, 0)
	switch {
	case errors.Is(err, unix.EFAULT):
		return nil, err
	case err != nil:
		return nil, errUnreadable
	}
	return buffer[:length], nil
}

func (c caller) readString(address argument) (string, error) {
	memory, err := c.readBytes(address, unix.PathMax)
	if err != nil {
		return "", err
	}
	content, _, ends := bytes.Cut(memory, []byte{0})
	if !ends {
		return "", unix.ENAMETOOLONG
	}
	return string(content), nil
}

// A fileName is how a call names its file.
type fileName struct {
	start    string // an entry of the caller's in /proc
	path     string // from there; empty for that entry itself
	noFollow bool
}

// fileNameIn takes openat2's RESOLVE_ flags, or zero.
func (c caller) fileNameIn(call watchedCall, resolve uint64) (fileName, error) {
	name := fileName{start: "cwd", noFollow: call.noFollow}
	if call.fd != 0 {
		fd := int(int32(c.argument(call.fd)))
		if fd != unix.AT_FDCWD || call.path == 0 {
			name.start = "fd/" + strconv.Itoa(fd)
		}
	}
	if call.path == 0 {
		return name, nil
	}
	var flags uint32
	if call.flags != 0 {
		flags = uint32(c.argument(call.flags))
	}
	if flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return name, unix.EINVAL
	}
	path, err := c.readString(call.path)
	if err != nil {
		return name, err
	}
	if path == "" && flags&unix.AT_EMPTY_PATH == 0 {
		return name, unix.ENOENT
	}
	name.noFollow = name.noFollow || flags&unix.AT_SYMLINK_NOFOLLOW != 0
	if resolve&(unix.RESOLVE_IN_ROOT|unix.RESOLVE_BENEATH) != 0 {
		name.path = path // even an absolute one is judged from the call's folder
		return name, nil
	}
	return name.withPath(path), nil
}

// withPath knows the names of a process's own descriptors, which C libraries
// use for chmod. In init they would lead to init's.
func (n fileName) withPath(path string) fileName {
	for _, folder := range []string{"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"} {
		rest, within := strings.CutPrefix(path, folder)
		number, below, _ := strings.Cut(rest, "/")
		if _, err := strconv.ParseUint(number, 10, 31); within && err == nil {
			n.start, n.path = "fd/"+number, strings.TrimLeft(below, "/")
			return n
		}
	}
	if strings.HasPrefix(path, "/") {
		n.start = "root"
	}
	n.path = path
	return n
}

// openFile opens the file of a call with O_PATH. The look-up runs through as,
// which is where it can be given the caller's rights.
func (c caller) openFile(call watchedCall, as func(work func() error) error) (int, error) {
	name, err := c.fileNameIn(call, 0)
	if err != nil {
		return noFile, err
	}
	return c.openNamed(name, as)
}

func (c caller) openNamed(name fileName, as func(work func() error) error) (int, error) {
	if name.path == "" {
		return c.openStart(name)
	}
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if name.noFollow {
		how.Flags |= unix.O_NOFOLLOW
	}
	file := noFile
	err := c.lookUp(name, as, func(start int) (err error) {
		file, err = unix.Openat2(start, name.path, &how)
		return err
	})
	return file, err
}

func (c caller) openStart(name fileName) (int, error) {
	start, err := c.mediator.proc.open(c.entry(name.start), unix.O_PATH)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return noFile, unix.EBADF
	case err != nil:
		return noFile, errUnreadable
	}
	return start, nil
}

// lookUp runs work in the caller's root, with the place that a name starts from.
func (c caller) lookUp(name fileName, as func(work func() error) error, work func(start int) error) error {
	start, err := c.openStart(name)
	if err != nil {
		return err
	}
	defer unix.Close(start)
	// Links and ".." must mean what they do to a caller in a chroot or a sandbox.
	if err := unix.Chroot(c.entry("root")); err != nil {
		return err
	}
	// Staying would keep a sandbox's mounts alive.
	defer func() { _ = unix.Chroot("self/root") }()
	return as(func() error { return work(start) })
}

// giveFile gives the caller one of our files, and returns the answer that names it.
func (c caller) giveFile(file int, flags uint32) error {
	// This is the kernel's struct seccomp_notif_addfd.
	request := struct {
		id                               uint64
		flags, source, target, openFlags uint32
	}{id: c.id, source: uint32(file), openFlags: flags}
	for {
		descriptor, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.mediator.listener), unix.SECCOMP_IOCTL_NOTIF_ADDFD, uintptr(unsafe.Pointer(&request)))
		if errno == 0 {
			return newDescriptor(descriptor)
		}
		if errno != unix.EINTR {
			return errno
		}
	}
}

// asInit is for a look-up whose result only guides an answer.
func asInit(work func() error) error { return work() }

// asCaller does work with no more rights over files than the caller has.
func (c caller) asCaller(work func() error) error {
	status, err := c.mediator.proc.status(int(c.thread))
	if err != nil {
		return err
	}
	if !c.sharesOurIDs() {
		status.capabilities = 0 // they hold only in the namespace that it made
	}
	if !c.stillWaits() {
		return unix.ESRCH
	}
	unix.Umask(int(status.umask)) // this thread has its own
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var own [2]unix.CapUserData
	if err := unix.Capget(&header, &own[0]); err != nil {
		return err
	}
	defer func() {
		// Init's IDs need no capability, and changing to them alters the effective ones.
		_ = setFileIDs(c.mediator.User.UID, c.mediator.User.GID)
		_ = unix.Capset(&header, &own[0])
	}()
	// A box with one ID has one list of groups, which cannot be changed.
	if c.mediator.HasRange {
		if err := unix.Setgroups(status.groups); err != nil {
			return err
		}
	}
	if err := setFileIDs(status.uids[forFiles], status.gids[forFiles]); err != nil {
		return err
	}
	theirs := own
	theirs[0].Effective, theirs[1].Effective = uint32(status.capabilities)&KeptCapabilities, 0
	if err := unix.Capset(&header, &theirs[0]); err != nil {
		return err
	}
	return work()
}

// setFileIDs changes the calling thread alone.
func setFileIDs(uid, gid int) error {
	// Such a change resets whether init may be traced, to what a sysctl says.
	defer func() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }()
	if err := unix.Setfsgid(gid); err != nil {
		return err
	}
	return unix.Setfsuid(uid)
}

// sharesOurIDs reports whether the caller is in the box's user namespace, or in
// the inner one of a nested box, which has the same IDs.
func (c caller) sharesOurIDs() bool {
	var theirs, ours unix.Stat_t
	proc := int(c.mediator.proc)
	if unix.Fstatat(proc, c.entry("ns/user"), &theirs, 0) != nil {
		return false
	}
	if unix.Fstatat(proc, "self/ns/user", &ours, 0) == nil && ours.Ino == theirs.Ino {
		return true
	}
	inner := c.mediator.Inner
	return inner != nil && unix.Fstat(int(inner.Fd()), &ours) == nil && ours.Ino == theirs.Ino
}
