//go:build linux

package hostsystem

import (
	"io/fs"

	"paddock/internal/sys/filestamp"

	"golang.org/x/sys/unix"
)

// originals are the files and folders that a copy was made from. While none of
// them has changed, a new copy would be the same.
type originals struct {
	inputs *filestamp.Inputs
	modes  map[string]fs.FileMode
}

func newOriginals() originals { return originals{filestamp.Begin(), map[string]fs.FileMode{}} }

// watch adds a path, before it is read, and returns its mode: 0 if it is missing.
func (o *originals) watch(path string) fs.FileMode {
	if mode, watched := o.modes[path]; watched {
		return mode
	}
	var stat unix.Stat_t
	_ = unix.Lstat(path, &stat)
	mode := fs.FileMode(stat.Mode).Perm()
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		mode |= fs.ModeDir
	}
	o.inputs.Add(path, filestamp.Of(&stat))
	o.modes[path] = mode
	return mode
}
