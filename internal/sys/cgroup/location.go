package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/filetree"

	"golang.org/x/sys/unix"
)

const root = "/sys/fs/cgroup"

// Check says why the limits cannot be enforced, if they cannot. It changes nothing.
func Check(limits Limits) error {
	if limits.IsZero() {
		return nil
	}
	_, err := findParents(limits.controllers(), IsUnified())
	return err
}

// findParents returns, for each controller, the folder in which a box's group
// can be made. It returns none where systemd has to make that folder.
func findParents(controllers []string, unified bool) (map[string]string, error) {
	if !filetree.Exists(root) {
		return nil, unenforceable("%s is not mounted", root)
	}
	own, err := groupsOf("self")
	if err != nil {
		return nil, err
	}
	if !unified {
		return findInVersion1(own, controllers)
	}
	if missing := lacking(root, controllers); missing != "" {
		return nil, unenforceable("this kernel offers no %s controller here; boot it with cgroup_enable=%[1]s, or give it to this container", missing)
	}
	if parent := delegatedParent(filepath.Join(root, own[""]), controllers); parent != "" {
		return sameFolder(controllers, parent), nil
	}
	return nil, checkSystemd(controllers)
}

// sameFolder is for version 2, where all controllers share one tree.
func sameFolder(controllers []string, dir string) map[string]string {
	dirs := map[string]string{}
	for _, name := range controllers {
		dirs[name] = dir
	}
	return dirs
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
func findInVersion1(own map[string]string, controllers []string) (map[string]string, error) {
	parents := map[string]string{}
	if slices.Contains(controllers, cpu) {
		controllers = append(controllers, accounting)
	}
	for _, name := range controllers {
		parent := filepath.Join(root, name, own[name])
		if !filetree.Exists(parent) {
			parent = filepath.Join(root, name) // a container is shown only its own group
		}
		parent, err := filepath.EvalSymlinks(parent) // cpu and cpuacct often share one
		switch {
		case err == nil && own[name] != "" && writable(parent):
			parents[name] = parent
		case name == accounting:
		case err != nil || own[name] == "":
			return nil, unenforceable("this machine has no %s controller under %s", name, root)
		case os.Geteuid() == 0:
			return nil, unenforceable("%s is read-only; mount it writable", parent)
		default:
			return nil, unenforceable("this machine has cgroup v1, where only root may set them; " +
				"run as root, or boot it with systemd.unified_cgroup_hierarchy=1")
		}
	}
	return parents, nil
}

// delegatedParent finds, on a machine where systemd does not own the tree, the
// nearest group above the caller that may have limited children.
func delegatedParent(dir string, controllers []string) string {
	if hasSystemd() {
		return ""
	}
	for ; strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
		processes, err := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		// Only the machine's real root, which has no type, may hold both processes and such children.
		if err == nil && (len(processes) == 0 || !filetree.Exists(filepath.Join(dir, "cgroup.type"))) &&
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
