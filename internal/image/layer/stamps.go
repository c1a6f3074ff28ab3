package layer

import (
	"sync"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/portable"

	"golang.org/x/sys/unix"
)

// consulted are the directories that a view has looked into.
type consulted struct {
	mutex sync.Mutex
	dirs  []Node
}

func (c *consulted) add(dir *Node) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.dirs = append(c.dirs, Node{Path: dir.Path, Stamp: dir.Stamp})
}

// AddConsulted adds the directories that a view of one folder has looked into. While
// their stamps stay, every name leads where it did. That is not known of network
// and FUSE filesystems, for which conclusive is false.
func (v *View) AddConsulted(inputs *filestamp.Inputs) (conclusive bool) {
	conclusive = len(v.roots) == 1 && portable.IsLocalDisk(v.roots[0])
	for _, dir := range v.consulted.dirs {
		inputs.Add(dir.Path, dir.Stamp)
		conclusive = conclusive && dir.Stamp.Device == v.top.Device
	}
	return conclusive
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
