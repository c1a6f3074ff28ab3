package userns

import (
	"fmt"
	"os"
	"strconv"
	"sync"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"
)

// The machine's user 0 needs no capability to steer the kernel through a fresh
// /proc. So a box of root's that may mount one gets IDs that nobody else has,
// and sees its files through mounts that translate their owners.
const (
	apartBase  = 0x70000000 // above the ranges that systemd and useradd hand out
	apartCount = 65536
)

func apartSpans() []span { return []span{{0, apartBase, apartCount}} }

// IsMachineRoot reports whether we are user 0 of the machine, and not only of a
// namespace that someone else made.
func IsMachineRoot() bool {
	if os.Geteuid() != 0 {
		return false
	}
	mapped, _ := user.ParseIDMapFile("/proc/self/uid_map")
	return len(mapped) == 0 || mapped[0].ParentID == 0
}

// MapIDsApart is MapIDs for such a box. The child must then take on owner's
// IDs, and reach files through Translated.
func (c *Child) MapIDsApart(owner Owner) error {
	return writeMaps(c.PID, formatSpans(swap(apartSpans(), owner.UID)), formatSpans(swap(apartSpans(), owner.GID)))
}

// translation is a user namespace that only names a mapping.
var translation = sync.OnceValues(func() (*os.File, error) {
	child, err := Spawn(removal.Name, unix.CLONE_NEWUSER, nil)
	if err != nil {
		return nil, err
	}
	defer child.Stop()
	if err := child.MapIDsApart(Root); err != nil {
		return nil, err
	}
	return os.Open("/proc/" + strconv.Itoa(child.PID) + "/ns/user")
})

// Translate makes a detached tree of mounts show a box that is apart the same
// owners as any other box.
func Translate(tree int) error {
	namespace, err := translation()
	if err != nil {
		return fmt.Errorf("set IDs apart: %w", err)
	}
	return unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE,
		&unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(namespace.Fd())})
}

// MapSameIDs gives the child every ID of our own namespace, unchanged.
func (c *Child) MapSameIDs() error {
	proc := "/proc/" + strconv.Itoa(c.PID) + "/"
	for _, file := range []string{"uid_map", "gid_map"} {
		if err := os.WriteFile(proc+file, []byte(formatSpans(ownSpans(file, 0))), 0); err != nil {
			return err
		}
	}
	return nil
}
