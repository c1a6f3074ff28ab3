package userns

import (
	"fmt"
	"os"
	"strconv"
	"sync"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"
)

// The machine's user 0 needs no capability to read root's files, or to steer
// the kernel through a fresh /proc. So a box of root's gets IDs that nobody else
// has, and sees its files through mounts that translate their owners.
//
// They start above the ranges that useradd and systemd hand out, and leave out
// the one that systemd keeps for the files of container images. There are many,
// because images and stored workspaces may hold files of any owner.
func dedicatedSpans() []span {
	const (
		lowStart, lowEnd   = 0x70000000, 0x7ffe0000
		highStart, highEnd = 0x80000000, 0xffff0000
	)
	return []span{
		{inside: 0, outside: lowStart, count: lowEnd - lowStart},
		{inside: lowEnd - lowStart, outside: highStart, count: highEnd - highStart},
	}
}

// IsMachineRoot reports whether we are user 0 of the machine, and not only of a
// namespace that someone else made.
func IsMachineRoot() bool {
	if os.Geteuid() != 0 {
		return false
	}
	mapped := ownUIDMap()
	return len(mapped) == 0 || mapped[0].ParentID == 0
}

// HasAllIDs reports whether we are the machine's root, and not shut in a
// namespace with only some of its IDs.
func HasAllIDs() bool {
	const all = 1<<32 - 1
	if !IsMachineRoot() {
		return false
	}
	mapped := ownUIDMap()
	return len(mapped) == 0 || mapped[0].Count == all
}

var ownUIDMap = sync.OnceValue(func() []user.IDMap {
	mapped, _ := user.ParseIDMapFile("/proc/self/uid_map")
	return mapped
})

// MapDedicatedIDs is MapIDs for a box of the machine's root. The child must then take on owner's
// IDs, and reach files through a Translation.
func (c *Child) MapDedicatedIDs(owner Owner) error {
	uids := formatSpans(swap(dedicatedSpans(), owner.UID))
	gids := formatSpans(swap(dedicatedSpans(), owner.GID))
	return writeMaps(c.PID, uids, gids)
}

// A Translation makes mounts show a box with dedicated IDs the same owners as any
// other box. It is a user namespace that only names a mapping.
type Translation struct{ namespace *os.File }

// NewTranslation starts a process to get one. The caller must Close it.
func NewTranslation() (Translation, error) {
	child, err := Spawn(removal.Name, unix.CLONE_NEWUSER, nil)
	if err != nil {
		return Translation{}, err
	}
	// Its end takes a while, and nothing depends on it.
	defer func() { go child.Stop() }()
	if err := child.MapDedicatedIDs(Root); err != nil {
		return Translation{}, err
	}
	return child.AsTranslation()
}

// AsTranslation takes the Translation from a child that was given
// MapDedicatedIDs(Root), which spares starting a process for it.
func (c *Child) AsTranslation() (Translation, error) {
	namespace, err := os.Open("/proc/" + strconv.Itoa(c.PID) + "/ns/user")
	return Translation{namespace}, err
}

// Apply translates a detached tree of mounts.
func (t Translation) Apply(tree int) error {
	attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(t.namespace.Fd())}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attributes); err != nil {
		return fmt.Errorf("translate its owners: %w", err)
	}
	return nil
}

// Close leaves translated mounts as they are.
func (t Translation) Close() { _ = t.namespace.Close() }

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
