package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const root = "/sys/fs/cgroup"

// A place is where a box's groups can be made.
type place struct {
	unified bool
	// parents has a folder for each controller. It is nil where systemd makes the group.
	parents map[string]string
}

// Check says why the limits cannot be enforced, if they cannot. It changes nothing.
func Check(limits Limits) error {
	if limits.IsZero() {
		return nil
	}
	_, err := findPlace(limits.controllers())
	return err
}

func findPlace(controllers []string) (place, error) {
	if !exists(root) {
		return place{}, unenforceable("%s is not mounted", root)
	}
	own, err := groupsOf("self")
	if err != nil {
		return place{}, err
	}
	if !IsUnified() {
		return findInVersion1(own, controllers)
	}
	if missing := lacking(root, controllers); missing != "" {
		return place{}, unenforceable("this kernel offers no %s controller here; boot it with cgroup_enable=%[1]s, or give it to this container", missing)
	}
	if parent := handedOver(filepath.Join(root, own[""]), controllers); parent != "" {
		p := place{unified: true, parents: map[string]string{}}
		for _, name := range controllers {
			p.parents[name] = parent
		}
		return p, nil
	}
	return place{unified: true}, checkSystemd(controllers)
}

// IsUnified reports whether version 2 is mounted in the usual place.
func IsUnified() bool {
	const version2Magic = 0x63677270
	var filesystem unix.Statfs_t
	return unix.Statfs(root, &filesystem) == nil && filesystem.Type == version2Magic
}

// groupsOf maps each controller to a process's group; version 2 has the key "".
func groupsOf(pid string) (map[string]string, error) {
	text, err := readKernelFile(filepath.Join("/proc", pid, "cgroup"))
	groups := map[string]string{}
	for line := range strings.Lines(text) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			for name := range strings.SplitSeq(fields[1], ",") {
				groups[name] = fields[2]
			}
		}
	}
	return groups, err
}

// findInVersion1 picks the caller's own groups, so that their limits go on applying.
func findInVersion1(own map[string]string, controllers []string) (place, error) {
	p := place{parents: map[string]string{}}
	if slices.Contains(controllers, cpu) {
		controllers = append(controllers, accounting)
	}
	for _, name := range controllers {
		parent := filepath.Join(root, name, own[name])
		if !exists(parent) {
			parent = filepath.Join(root, name) // a container is shown only its own group
		}
		parent, err := filepath.EvalSymlinks(parent) // cpu and cpuacct often share one
		switch {
		case err == nil && own[name] != "" && writable(parent):
			p.parents[name] = parent
		case name == accounting:
		case err != nil || own[name] == "":
			return p, unenforceable("this machine has no %s controller under %s", name, root)
		case os.Geteuid() == 0:
			return p, unenforceable("%s is read-only; mount it writable", parent)
		default:
			return p, unenforceable("this machine has cgroup v1, where only root may set them; " +
				"run as root, or boot it with systemd.unified_cgroup_hierarchy=1")
		}
	}
	return p, nil
}

// handedOver finds, on a machine where systemd does not own the tree, the
// nearest group above the caller that may have limited children.
func handedOver(dir string, controllers []string) string {
	if hasSystemd() {
		return ""
	}
	for ; strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
		processes, err := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		// Only the machine's real root, which has no type, may hold both processes and such children.
		if err == nil && (len(processes) == 0 || !exists(filepath.Join(dir, "cgroup.type"))) &&
			writable(dir) && writable(filepath.Join(dir, "cgroup.procs")) && lacking(dir, controllers) == "" {
			return dir
		}
	}
	return ""
}

// lacking returns one of the controllers that a group has not been given.
func lacking(dir string, controllers []string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	for _, name := range controllers {
		if !slices.Contains(strings.Fields(string(text)), name) {
			return name
		}
	}
	return ""
}

func exists(path string) bool   { return unix.Access(path, unix.F_OK) == nil }
func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

func write(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

// read returns the number in a file, or the one after key in a file of pairs. A missing one is 0.
func read(dir, name, key string) int64 {
	if dir == "" {
		return 0
	}
	text, _ := readKernelFile(filepath.Join(dir, name))
	fields := strings.Fields(text)
	at := slices.Index(fields, key) + 1
	if at >= len(fields) || key != "" && at == 0 {
		return 0
	}
	number, _ := strconv.ParseInt(fields[at], 10, 64)
	return number
}

// readKernelFile takes less than half the system calls of os.ReadFile, and every boot reads a dozen such files.
func readKernelFile(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var text strings.Builder
	var chunk [2048]byte
	for {
		length, err := unix.Read(fd, chunk[:])
		if err != nil {
			return "", &os.PathError{Op: "read", Path: path, Err: err}
		}
		if length == 0 {
			return text.String(), nil
		}
		text.Write(chunk[:length])
	}
}
