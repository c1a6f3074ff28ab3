package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Show mounts the calling thread's control groups read-only in a box,
// where runtimes such as Java, Node and Go look for their limits. The thread
// must be in a cgroup namespace that starts at those groups.
func Show() error {
	const inert = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	hierarchies, err := version1Hierarchies()
	if err != nil {
		return err
	}
	if len(hierarchies) == 0 {
		return unix.Mount("cgroup2", root, "cgroup2", inert|unix.MS_RDONLY, "")
	}
	if err := unix.Mount("tmpfs", root, "tmpfs", inert, "mode=0755,size=64k,nr_inodes=64"); err != nil {
		return err
	}
	for _, hierarchy := range hierarchies {
		dir := filepath.Join(root, hierarchy)
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		if err := unix.Mount("cgroup", dir, "cgroup", inert|unix.MS_RDONLY, hierarchy); err != nil {
			return fmt.Errorf("%s: %w", hierarchy, err)
		}
		// A hierarchy such as "cpu,cpuacct" also goes by each of its names.
		for name := range strings.SplitSeq(hierarchy, ",") {
			if name == hierarchy {
				continue
			}
			if err := os.Symlink(hierarchy, filepath.Join(root, name)); err != nil {
				return err
			}
		}
	}
	return unix.MountSetattr(unix.AT_FDCWD, root, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

// version1Hierarchies lists those that a box is shown. Java heeds none of them
// unless it finds all, cpuset included.
func version1Hierarchies() (hierarchies []string, err error) {
	shown := func(name string) bool {
		return slices.Contains([]string{cpu, accounting, "cpuset", memory, pids}, name)
	}
	text, err := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(line, ":", 3)
		if len(fields) == 3 && slices.ContainsFunc(strings.Split(fields[1], ","), shown) {
			hierarchies = append(hierarchies, fields[1])
		}
	}
	return hierarchies, err
}

// OwnEvents counts, from inside a box that is shown its groups, the processes
// that were killed for want of memory and those that could not start.
func OwnEvents() (memoryKills, pidRefusals int64) {
	if IsUnified() {
		return read(root, "memory.events", "oom_kill"), read(root, "pids.events", "max")
	}
	return read(filepath.Join(root, memory), "memory.oom_control", "oom_kill"), read(filepath.Join(root, pids), "pids.events", "max")
}

// MachineMemoryKills counts the processes that the kernel has killed for want of memory, anywhere.
func MachineMemoryKills() int64 { return read("/proc", "vmstat", "oom_kill") }
