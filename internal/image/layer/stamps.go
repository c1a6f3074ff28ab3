package layer

import (
	"slices"
	"sync"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/portable"

	"golang.org/x/sys/unix"
)

// Stamped is a path with the Stamp that it had when a View looked.
type Stamped struct {
	Path  string
	Stamp filestamp.Stamp
}

// consulted are the directories that a view has looked into.
type consulted struct {
	mutex sync.Mutex
	dirs  []Stamped
}

func (c *consulted) add(dir *Node) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.dirs = append(c.dirs, Stamped{dir.Path, dir.Stamp})
}

// Consulted returns the directories that a view of one folder has looked into.
// While their stamps stay, every name leads where it did. That is not known of
// network and FUSE filesystems, for which conclusive is false.
func (v *View) Consulted() (dirs []Stamped, conclusive bool) {
	if len(v.roots) != 1 || !portable.IsLocalDisk(v.roots[0]) {
		return nil, false
	}
	dirs = v.consulted.dirs
	return dirs, !slices.ContainsFunc(dirs, func(dir Stamped) bool { return dir.Stamp.Device != v.top.Device })
}

// Restat returns the Stamp that a path has now in the topmost layer, or the
// zero Stamp.
func (v *View) Restat(path string) filestamp.Stamp {
	var stat unix.Stat_t
	if len(v.roots) == 0 || unix.Fstatat(v.roots[0], path, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return filestamp.Stamp{}
	}
	return filestamp.Of(&stat)
}
