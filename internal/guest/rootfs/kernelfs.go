//go:build linux

package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	devices = "null zero full random urandom tty"
	// These act on the whole machine, and ask only for host user 0.
	readOnlyPaths = "/proc/sys /proc/sysrq-trigger /proc/irq /proc/bus /proc/fs /proc/driver /proc/dynamic_debug"
	// These tell about the host and its other users.
	hiddenFiles = "/proc/kcore /proc/keys /proc/timer_list /proc/sched_debug /proc/latency_stats /proc/interrupts " +
		"/proc/kpagecount /proc/kpageflags /proc/kpagecgroup /proc/cmdline"
	hiddenDirs = "/proc/acpi /proc/asound /proc/scsi /sys/firmware /sys/devices/virtual/powercap"
)

// mountKernelFilesystems gives the root its /dev, /proc and /sys.
func mountKernelFilesystems(root string, wholeProc bool, sharedMemory int64) error {
	const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := mountDev(root+"/dev", sharedMemory); err != nil {
		return err
	}
	if err := Mount("proc", root+"/proc", inert|atimeFlagsOf("/proc"), ""); err != nil {
		return err
	}
	if err := Mount("sysfs", root+"/sys", inert|atimeFlagsOf("/sys"), ""); err != nil {
		return err
	}
	// Containers get their own only if these are whole. Such a box is never the
	// machine's root, so it finds there what any user does.
	if wholeProc {
		return nil
	}
	if err := makeReadOnly(root + "/sys"); err != nil {
		return err
	}
	for _, cover := range []struct {
		paths  string
		source func(path string) string
	}{
		{readOnlyPaths, func(path string) string { return root + path }},
		{hiddenFiles, func(string) string { return os.DevNull }},
		{hiddenDirs, func(string) string { return root + "/dev/mqueue" }},
	} {
		for path := range strings.FieldsSeq(cover.paths) {
			if err := bindReadOnly(cover.source(path), root+path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("cover %s: %w", path, err)
			}
		}
	}
	return nil
}

func bindReadOnly(source, target string) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return makeReadOnly(target)
}

func makeReadOnly(target string) error {
	return unix.MountSetattr(unix.AT_FDCWD, target, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// SizeOptions bound a tmpfs, whose empty files take memory too. Zero leaves the kernel's bounds.
func SizeOptions(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	// A file with content takes a page, so only empty ones can run out before the space does.
	const bytesPerFile = 4 << 10
	return fmt.Sprintf(",size=%d,nr_inodes=%d", bytes, bytes/bytesPerFile)
}

// mountDev makes one tmpfs for /dev and /dev/shm, so that the size holds for both.
func mountDev(dev string, size int64) error {
	if err := Mount("tmpfs", dev, unix.MS_NOSUID, "mode=0755"+SizeOptions(size)); err != nil {
		return err
	}
	for name, mode := range map[string]fs.FileMode{"pts": 0o755, "mqueue": 0o555, "shm": fs.ModeSticky | 0o777} {
		if err := os.Mkdir(dev+"/"+name, mode); err != nil {
			return err
		}
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	} {
		if err := os.Symlink(target, dev+"/"+name); err != nil {
			return err
		}
	}
	for name := range strings.FieldsSeq(devices) {
		err := unix.Mknod(dev+"/"+name, unix.S_IFREG|0o666, 0)
		if err == nil {
			// Read-only stops chmod on the host's node, not the device's own writes.
			err = bindReadOnly("/dev/"+name, dev+"/"+name)
		}
		if err != nil {
			return fmt.Errorf("provide /dev/%s: %w", name, err)
		}
	}
	return Mount("devpts", dev+"/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620")
}

// atimeFlagsOf returns the flags with which a new mount keeps access times as
// the host's at path does. In a user namespace the kernel mounts /proc and /sys
// in no other way, and WSL has them noatime.
func atimeFlagsOf(path string) uintptr {
	var host unix.Statfs_t
	if unix.Statfs(path, &host) != nil {
		return 0
	}
	var flags uintptr
	switch {
	case host.Flags&unix.ST_NOATIME != 0:
		flags = unix.MS_NOATIME
	case host.Flags&unix.ST_RELATIME == 0:
		flags = unix.MS_STRICTATIME
	}
	if host.Flags&unix.ST_NODIRATIME != 0 {
		flags |= unix.MS_NODIRATIME
	}
	return flags
}
