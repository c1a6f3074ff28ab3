package layer

import (
	"slices"
	"sync"

	"paddock/internal/sys/portable"

	"golang.org/x/sys/unix"
)

// A Witness is a path with the Stamp that it had when a View looked.
type Witness struct {
	Path  string
	Stamp Stamp
}

// consulted are the directories that a view has looked into.
type consulted struct {
	mutex sync.Mutex
	dirs  []Witness
}

func (c *consulted) add(dir *Node) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.dirs = append(c.dirs, Witness{dir.Path, dir.Stamp})
}

// Consulted returns the directories that a view of one folder has looked into.
// While their stamps stay, every name leads where it did. That is not known of
// network and FUSE filesystems, for which conclusive is false.
func (v *View) Consulted() (dirs []Witness, conclusive bool) {
	if len(v.roots) != 1 || !portable.IsLocalDisk(v.roots[0]) {
		return nil, false
	}
	dirs = v.consulted.dirs
	return dirs, !slices.ContainsFunc(dirs, func(dir Witness) bool { return dir.Stamp.Device != v.top.Device })
}

// Restat returns the Stamp that a path has now in the topmost layer, or the
// zero Stamp.
func (v *View) Restat(path string) Stamp {
	var stat unix.Stat_t
	if len(v.roots) == 0 || unix.Fstatat(v.roots[0], path, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return Stamp{}
	}
	return StampOf(&stat)
}
