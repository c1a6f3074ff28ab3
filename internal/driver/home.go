package driver

import (
	"os"
	"path"
	"slices"

	"paddock/internal/guest"
)

// NeedsHomeFiles reports whether a box can write to what looks like a project. Any other box's home stays empty.
func NeedsHomeFiles(mounts []Mount) bool {
	for _, mount := range mounts {
		if mount.ReadOnly || mount.Source == "" {
			continue
		}
		for _, sign := range []string{".git", "package.json"} {
			if _, err := os.Lstat(path.Join(mount.Source, sign)); err == nil {
				return true
			}
		}
	}
	return false
}

// NewHomeFiles are the HomeFiles of a box whose driver writes files directly,
// and so must keep out of its mounts.
func NewHomeFiles(home string, mounts []Mount) []guest.HomeFile {
	if !NeedsHomeFiles(mounts) {
		return nil
	}
	return slices.DeleteFunc(guest.HomeFiles(home), func(file guest.HomeFile) bool { return IsMounted(file.Path, mounts) })
}

// HomeIn returns the HOME that variables set, or else the given one.
func HomeIn(env []string, home string) string { return guest.HomeIn(env, home) }
