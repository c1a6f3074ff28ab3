package driver

import (
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/guest"
	"paddock/internal/sys/state"
)

// StandardPath is the PATH of an image that sets none.
const StandardPath = guest.StandardPath

// ResolvePath returns a Spec's variables with one PATH in place of all that
// they hold. In each of those, the folder $PATH or ${PATH} stands for the PATH
// before it, which for the first is base.
func ResolvePath(env []string, base string) []string {
	search := base
	var resolved []string
	for _, variable := range env {
		value, isPath := strings.CutPrefix(variable, "PATH=")
		if !isPath {
			resolved = append(resolved, variable)
			continue
		}
		folders := strings.Split(value, ":")
		for i, folder := range folders {
			if MeansPath(folder) {
				folders[i] = search
			}
		}
		search = strings.Join(folders, ":")
	}
	return append(resolved, "PATH="+search)
}

// MeansPath reports whether a folder of a PATH stands for the PATH before it.
func MeansPath(folder string) bool { return folder == "$PATH" || folder == "${PATH}" }

// MountedAt says where mounts show a host folder, whose path is free of links.
// A path with a colon does not count, as no PATH could name it.
func MountedAt(folder string, mounts []Mount) (target string, mounted bool) {
	for _, mount := range slices.Backward(mounts) {
		if mount.Source == "" || !state.Within(folder, mount.Source) {
			continue
		}
		target = filepath.Join(mount.Target, strings.TrimPrefix(folder, mount.Source))
		if !strings.Contains(target, ":") {
			return target, true
		}
	}
	return "", false
}

// A PathFolder is an entry of a host's PATH.
type PathFolder struct {
	Written string
	Real    string // with its links followed
}

// PathFolders lists the entries of a host's PATH that are absolute. One that does not exist may yet be made.
func PathFolders(searchPath string) []PathFolder {
	var folders []PathFolder
	seen := map[string]bool{}
	for _, written := range filepath.SplitList(searchPath) {
		written = filepath.Clean(written)
		if !filepath.IsAbs(written) || seen[written] {
			continue
		}
		seen[written] = true
		real, err := state.RealPath(written)
		if err == nil {
			folders = append(folders, PathFolder{written, real})
		}
	}
	return folders
}
