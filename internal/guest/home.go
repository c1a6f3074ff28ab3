package guest

import (
	"path"
	"slices"

	"paddock/internal/sys/environ"
	"paddock/internal/sys/state"
)

// HomeIn returns the HOME that variables set, or else the given one.
func HomeIn(env []string, home string) string {
	if value, found := environ.Lookup(env, "HOME"); found {
		return value
	}
	return home
}

// A HomeFile is a default setting that a box's user finds at home, unless the
// image or a mount has that file.
type HomeFile struct{ Path, Content string }

// HomeFiles keep package managers from littering the box's mounts.
//
// pnpm wants its store on the filesystem of the project, and so would put it at
// the top of the mount, which is the user's tree. Variables cannot say otherwise:
// they would override the project's own choice, and npm warns about pnpm's.
func HomeFiles(home string) []HomeFile {
	if !isFolderOfItsOwn(home) {
		return nil
	}
	const store = "~/.local/share/pnpm/store"
	return []HomeFile{
		{path.Join(home, ".config/pnpm/rc"), "store-dir=" + store + "\n"},          // up to pnpm 10
		{path.Join(home, ".config/pnpm/config.yaml"), "storeDir: " + store + "\n"}, // later ones
	}
}

// FoldersInHome lists the folders from a home down to those of the paths that
// lie in it, outer ones first. They must be the user's: with a mount at
// ~/.cache/pip, other programs still write to ~/.cache.
func FoldersInHome(home string, paths []string) []string {
	if !isFolderOfItsOwn(home) {
		return nil
	}
	home = path.Clean(home)
	var folders []string
	for _, inner := range paths {
		for dir := path.Dir(inner); state.Within(dir, home); dir = path.Dir(dir) {
			folders = append(folders, dir)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

func isFolderOfItsOwn(home string) bool { return path.IsAbs(home) && path.Clean(home) != "/" }
