//go:build linux

package mediator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"paddock/internal/guest/rootfs"
)

const capabilityAttribute = "security.capability"

// The rules in this file and in creation.go keep the user's folders the user's: there
// a box gives no file away, and makes none set-ID. Such calls succeed all the same, so
// that tar, cp -a and installers work. In the box's own root they do what they always do.

// An ownMount is a filesystem that init made for the box.
type ownMount struct {
	id     uint64
	device string // MAJOR:MINOR
}

// findOwnMounts runs before any command could move them. A recipe may have put
// something else at any of these paths.
func findOwnMounts(layout *rootfs.Layout) []ownMount {
	var mounts []ownMount
	for _, path := range []string{"/", "/dev", "/dev/pts"} {
		var stat unix.Statx_t
		err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID, &stat)
		if err == nil && !layout.InMount(path) {
			mounts = append(mounts, ownMount{stat.Mnt_id, fmt.Sprintf("%d:%d", stat.Dev_major, stat.Dev_minor)})
		}
	}
	return mounts
}

// inUsersFolder takes every file for the user's that is not shown to be the box's own.
func (c caller) inUsersFolder(file int) bool {
	if len(c.mediator.UsersFolders) == 0 {
		return false
	}
	var stat unix.Statx_t
	if unix.Statx(file, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &stat) != nil {
		return true
	}
	own := c.mediator.ownMounts
	if slices.ContainsFunc(own, func(m ownMount) bool { return m.id == stat.Mnt_id }) {
		return false
	}
	if c.mediator.Inner == nil {
		return true
	}
	// A sandbox has the same filesystems on mounts of its own.
	table, _ := c.mediator.proc.read(c.entry("mountinfo"))
	for line := range strings.Lines(table) {
		var id, parent uint64
		var device string
		if _, err := fmt.Sscan(line, &id, &parent, &device); err == nil && id == stat.Mnt_id {
			return !slices.ContainsFunc(own, func(m ownMount) bool { return m.device == device })
		}
	}
	return true
}

func hasID(mapped []user.IDMap, argument uint64) bool {
	id := int64(uint32(argument))
	return id == unchangedID || slices.ContainsFunc(mapped, func(m user.IDMap) bool { return id >= m.ID && id < m.ID+m.Count })
}

func isReadOnly(file int) bool {
	var filesystem unix.Statfs_t
	return unix.Fstatfs(file, &filesystem) == nil && filesystem.Flags&unix.ST_RDONLY != 0
}

// changeOwner does nothing in the user's folders, nor for an owner that the box
// does not have. A box that slips a chown past it gains only a file of
// another owner, until the next reclaim.
func (c caller) changeOwner(call watchedCall) error {
	exists := hasID(c.mediator.uids, c.argument(call.value)) && hasID(c.mediator.gids, c.argument(call.value+1))
	if exists && len(c.mediator.UsersFolders) == 0 {
		return errContinue
	}
	file, err := c.openFile(call, asInit)
	if err != nil {
		// The kernel gives the exact error, or finds the file where we could not.
		c.mediator.reclaims.suspect()
		return errContinue
	}
	defer unix.Close(file)
	if isReadOnly(file) || exists && !c.inUsersFolder(file) {
		return errContinue
	}
	return nil
}

// changeMode is asked only about a mode with a set-ID bit.
func (c caller) changeMode(call watchedCall) error {
	file, err := c.openFile(call, c.asCaller)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	var stat unix.Stat_t
	if err := unix.Fstat(file, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return unix.EOPNOTSUPP
	}
	mode := uint32(c.argument(call.value)) & 0o7777
	if c.inUsersFolder(file) {
		// A folder that the user shares with a group stays so.
		var stays uint32
		if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
			stays = stat.Mode & unix.S_ISGID
		}
		mode &^= setIDBits &^ stays
	}
	return c.asCaller(func() error { return c.mediator.proc.chmod(file, mode) })
}

// setAttribute is asked about any attribute with the size of file capabilities,
// which are set-ID bits in a finer form.
func (c caller) setAttribute(call watchedCall) error {
	size, flags := int(uint32(c.argument(call.value+2))), int(int32(c.argument(call.value+3)))
	name, err := c.readString(call.value)
	if err != nil {
		return err
	}
	content, err := c.readBytes(call.value+1, size)
	if err != nil {
		return err
	}
	if len(content) < size {
		return unix.EFAULT
	}
	file, err := c.openFile(call, c.asCaller)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	if name == capabilityAttribute && c.inUsersFolder(file) && !isReadOnly(file) {
		return nil
	}
	return c.asCaller(func() error { return unix.Setxattr(ownFile(file), name, content, flags) })
}
