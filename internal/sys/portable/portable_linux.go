package portable

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// PathOnly opens a file just to name it.
	PathOnly = unix.O_PATH
	// TimeOmit and TimeNow are nanoseconds with a meaning, for unix.UtimesNanoAt.
	TimeOmit = unix.UTIME_OMIT
	TimeNow  = unix.UTIME_NOW
	// FileClock is the clock that files take their times from.
	FileClock = unix.CLOCK_REALTIME_COARSE
	// EmptyPath lets an empty name mean the descriptor itself.
	EmptyPath = unix.AT_EMPTY_PATH
	// UnlinkedFolder is the error of unlinking a folder as a file.
	UnlinkedFolder = unix.EISDIR
	// GetTermios and SetTermios are the requests for a terminal's settings.
	GetTermios, SetTermios = unix.TCGETS, unix.TCSETS
	// Where the fields lie in an entry from ReadEntries.
	EntryLengthAt, EntryTypeAt, EntryNameAt = 16, 18, 19
)

// OpenNoLinks gives ELOOP for a link anywhere in the path.
func OpenNoLinks(path string, flags int) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func openBeneath(dir int, path string, flags int) (int, error) {
	fd, err := unix.Openat2(dir, path, &unix.OpenHow{Flags: uint64(flags), Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH})
	if errors.Is(err, unix.ENOSYS) {
		return openByNames(dir, path, flags)
	}
	return fd, err
}

// openByNames is openBeneath for gVisor, which has no openat2. It follows no link either.
func openByNames(dir int, path string, flags int) (int, error) {
	name, rest, _ := strings.Cut(path, "/")
	rest = strings.TrimLeft(rest, "/")
	if name == "" || name == ".." {
		return -1, unix.EXDEV
	}
	if rest == "" {
		return unix.Openat(dir, name, flags|unix.O_NOFOLLOW, 0)
	}
	folder, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(folder)
	return openByNames(folder, rest, flags)
}

// ReadEntries reads the next raw entries of a folder.
func ReadEntries(dir int, buffer []byte) (int, error) { return unix.Getdents(dir, buffer) }

// StatAt describes an entry without following it, or with an empty name the folder.
func StatAt(dir int, name string, stat *unix.Stat_t) error {
	return unix.Fstatat(dir, name, stat, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH)
}

// QuickStatAt is StatAt for the device, inode, size and times alone. It allocates nothing
// and does not tell Go's scheduler, which adds up over many thousand files.
func QuickStatAt(dir int, name string, stat *unix.Stat_t) bool {
	var terminated [unix.NAME_MAX + 1]byte
	if len(name) > unix.NAME_MAX {
		return false
	}
	copy(terminated[:], name)
	var x unix.Statx_t
	_, _, failure := unix.RawSyscall6(unix.SYS_STATX, uintptr(dir), uintptr(unsafe.Pointer(&terminated)),
		unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS, uintptr(unsafe.Pointer(&x)), 0)
	stat.Dev, stat.Ino, stat.Size = unix.Mkdev(x.Dev_major, x.Dev_minor), x.Ino, int64(x.Size)
	stat.Mtim = unix.Timespec{Sec: x.Mtime.Sec, Nsec: int64(x.Mtime.Nsec)}
	stat.Ctim = unix.Timespec{Sec: x.Ctime.Sec, Nsec: int64(x.Ctime.Nsec)}
	return failure == 0
}

// Identity tells a file from a later one with its inode number.
func Identity(path string) string {
	var stat unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &stat)
	return fmt.Sprintf("%x.%x.%x", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}

// CopyRange appends up to count of the source's bytes at offset, which it advances.
func CopyRange(source, target int, offset *int64, count int) (int, error) {
	n, err := unix.CopyFileRange(source, offset, target, nil, count, 0)
	if err != nil {
		// The first call works only within one filesystem.
		return unix.Sendfile(target, source, offset, count)
	}
	return n, nil
}

// MakeNode makes a named pipe, or a device with the number 0.
func MakeNode(dir int, name string, mode uint32) error { return unix.Mknodat(dir, name, mode, 0) }

// SyncFilesystem waits until all that was written to a file's filesystem is on disk.
func SyncFilesystem(fd int) error { return unix.Syncfs(fd) }

// IsLocalDisk reports whether a file's times are this kernel's own, as they are not on network and FUSE filesystems.
func IsLocalDisk(fd int) bool {
	const zfsMagic = 0x2fc12fc1
	var filesystem unix.Statfs_t
	_ = unix.Fstatfs(fd, &filesystem)
	switch uint32(filesystem.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfsMagic:
		return true
	}
	return false
}

// BootID changes with each start of the machine.
func BootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// EndsWithThread makes a child that is killed when the thread that started it ends.
func EndsWithThread() *unix.SysProcAttr { return &unix.SysProcAttr{Pdeathsig: unix.SIGKILL} }

// Pipe makes one that does not block, and that holds size bytes if it may.
func Pipe(size int) (ends [2]int, err error) {
	if err = unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err == nil {
		_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, size)
	}
	return ends, err
}

// Splice moves bytes to or from a pipe, inside the kernel and without blocking.
func Splice(from, to, size int) (int, error) {
	moved, err := unix.Splice(from, nil, to, nil, size, unix.SPLICE_F_NONBLOCK)
	return int(moved), err
}

func Socket(domain, kind, protocol int) (int, error) {
	return unix.Socket(domain, kind|unix.SOCK_CLOEXEC, protocol)
}

func Accept(listener int) (int, unix.Sockaddr, error) {
	return unix.Accept4(listener, unix.SOCK_CLOEXEC)
}

// ReceiveFiles reads a message that may bring descriptors.
func ReceiveFiles(fd int, data, control []byte) (size, controlSize int, err error) {
	size, controlSize, _, _, err = unix.Recvmsg(fd, data, control, unix.MSG_CMSG_CLOEXEC)
	return size, controlSize, err
}

// AtSocket calls use with an address for a path of any length. It names the
// socket through its open folder, because an address holds only 107 bytes.
func AtSocket(path string, use func(unix.Sockaddr) error) error {
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return use(&unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path))})
}

// SocketPair makes two connected Unix sockets.
func SocketPair(kind int) ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
}

// AppearAs makes a child see this user, and this user's files, under other IDs.
// The child does not start where user namespaces are forbidden.
func AppearAs(child *syscall.SysProcAttr, uid, gid int) {
	child.Cloneflags |= unix.CLONE_NEWUSER
	child.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: unix.Geteuid(), Size: 1}}
	child.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: unix.Getegid(), Size: 1}}
}

func readNow(fd uintptr, buffer []byte) (int, error) { return transfer(unix.SYS_READ, fd, buffer) }
func writeNow(fd uintptr, data []byte) (int, error)  { return transfer(unix.SYS_WRITE, fd, data) }

func transfer(call, fd uintptr, data []byte) (int, error) {
	for {
		length, _, errno := unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
		if errno == 0 {
			return int(length), nil
		}
		if errno != unix.EINTR {
			return 0, errno
		}
	}
}

// ReopenTerminal opens a terminal again, so that our use need not block, while that of others still does.
func ReopenTerminal(terminal *os.File) (reopened *os.File, err error) {
	err = WithFD(terminal, func(fd int) (err error) {
		reopened, err = os.OpenFile("/proc/self/fd/"+strconv.Itoa(fd), os.O_RDWR|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
		return err
	})
	return reopened, err
}

// Yield makes a process that leads its own session, and all that it starts, give way
// to others for the processor and the disk, as far as the system allows.
func Yield(leader int) {
	const lowest, ofGroup, idleClass = 19, 2, 3 << 13
	_ = unix.Setpriority(unix.PRIO_PGRP, leader, lowest)
	_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, ofGroup, uintptr(leader), idleClass)
	// The scheduler may share the processors out between sessions first.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", leader), []byte(strconv.Itoa(lowest)), 0)
}
