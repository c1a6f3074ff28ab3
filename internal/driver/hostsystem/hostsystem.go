// Package hostsystem works out what the shell image shows of this machine: its
// programs, and their settings without the machine's credentials.
//
// Programs are mounted. Settings are copied, because a mount would also show
// whatever is put there later, and a cover over one file falls off when the host
// replaces that file. Boxes share the copy until the original changes.
package hostsystem

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/sys/state"
)

// ProgramFolders are shown whole, where the machine has them.
func ProgramFolders() []string {
	return []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", nixStore}
}

const nixStore = "/nix/store"

// InProgramFolders reports whether a path lies in one of the ProgramFolders.
func InProgramFolders(path string) bool { return state.WithinAny(path, ProgramFolders()) }

// A View is what a box gets besides the ProgramFolders.
type View struct {
	// Layer holds /etc. It is the invoking user's, and lasts as long as the box's folder.
	Layer string
	// Mounts show packages under /opt, and cover credentials among the programs.
	Mounts []driver.Mount
	// SearchPath is the box's PATH.
	SearchPath string
}

// Prepare makes the view for a box of the shell image.
func Prepare(spec driver.Spec) (View, error) {
	userPath := cmp.Or(spec.Image.HostPath, os.Getenv("PATH"))
	folders := driver.PathFolders(userPath + ":" + driver.StandardPath)
	copied, err := copyFor(spec, programsOn(folders, spec.Dir))
	if err != nil {
		return View{}, fmt.Errorf("copy this machine's settings for the shell image: %w", err)
	}
	packages := slices.DeleteFunc(slices.Clone(copied.Packages), func(dir string) bool { return inTheWay(dir, spec.Mounts) })
	view := View{Layer: copied.layer(), SearchPath: searchPath(folders, slices.Concat(packages, spec.ToolFolders), spec.Mounts)}
	for _, dir := range packages {
		view.Mounts = append(view.Mounts, driver.Mount{Source: dir, Target: dir, ReadOnly: true})
	}
	cover := func(path, with string) {
		shown := InProgramFolders(path) || state.WithinAny(path, packages)
		if shown && !driver.IsMounted(path, spec.Mounts) {
			view.Mounts = append(view.Mounts, driver.Mount{Source: with, Target: path, ReadOnly: true})
		}
	}
	for _, dir := range copied.Replaced {
		cover(dir, copied.replacement(dir))
	}
	for _, file := range copied.HiddenFiles {
		cover(file, copied.emptyFile())
	}
	return view, nil
}

// Shell returns the box's SHELL: the user's, if the box has it.
func Shell() string {
	shell := os.Getenv("SHELL")
	if InProgramFolders(shell) {
		return shell
	}
	return "/bin/sh"
}

// inTheWay reports whether a package must give way to the box's own mounts,
// which could not make a mount point in it.
func inTheWay(dir string, mounts []driver.Mount) bool {
	for _, mount := range mounts {
		if !state.Within(mount.Target, dir) {
			continue
		}
		if _, err := os.Lstat(mount.Target); err != nil {
			return true
		}
	}
	return driver.IsMounted(dir, mounts)
}

// searchPath keeps those of the user's folders that the box can see, in their
// order, each under the name that it has there. The shown ones have their own paths.
func searchPath(folders []driver.PathFolder, shown []string, mounts []driver.Mount) string {
	var search []string
	for _, folder := range folders {
		inBox, mounted := driver.MountedAt(folder.Real, mounts)
		switch {
		case InProgramFolders(folder.Real) && InProgramFolders(folder.Written):
			inBox = folder.Written
		case InProgramFolders(folder.Real) || state.WithinAny(folder.Real, shown):
			inBox = folder.Real
		case !mounted:
			continue
		}
		search = appendNew(search, inBox)
	}
	return strings.Join(search, ":")
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
