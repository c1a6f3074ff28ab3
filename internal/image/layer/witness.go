package layer

import (
	"slices"
	"sync"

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
	const zfsMagic = 0x2fc12fc1
	var filesystem unix.Statfs_t
	if len(v.roots) != 1 || unix.Fstatfs(v.roots[0], &filesystem) != nil {
		return nil, false
	}
	switch uint32(filesystem.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, zfsMagic:
		dirs = v.consulted.dirs
		return dirs, !slices.ContainsFunc(dirs, func(dir Witness) bool { return dir.Stamp.Device != v.top.Device })
	}
	return nil, false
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
