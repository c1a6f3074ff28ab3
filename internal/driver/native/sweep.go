//go:build linux

package native

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/sys/userns"
)

// A sweep gives the user the files that a box left to its other users, and takes
// set-ID bits and capabilities off those that it changed. It follows no link.
// What it may not read or change was out of the box's reach too, so it goes on.
type sweep struct {
	proc  procFolder
	user  userns.Owner
	since time.Time
	// spared are users who keep their files.
	spared []int
	// byRoot says that other owners may be people, and not only the user's subordinate IDs.
	byRoot bool
}

const sweptFields = unix.STATX_BASIC_STATS | unix.STATX_BTIME

func (s sweep) run(top int) {
	var stat unix.Statx_t
	if unix.Statx(top, "", unix.AT_EMPTY_PATH, sweptFields, &stat) != nil {
		return
	}
	if s.byRoot {
		// Root has mounted someone's folder, in which they may be at work.
		s.spared = append(slices.Clone(s.spared), int(stat.Uid))
	}
	s.visit(top)
}

// visit takes a file that was opened with O_PATH, and so cannot be swapped for another.
func (s sweep) visit(file int) {
	var stat unix.Statx_t
	if unix.Statx(file, "", unix.AT_EMPTY_PATH, sweptFields, &stat) != nil {
		return
	}
	if s.isRecent(stat.Ctime) {
		s.mend(file, &stat)
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return
	}
	for _, name := range namesIn(file) {
		if !s.needsVisit(file, name) {
			continue
		}
		entry, err := unix.Openat(file, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err == nil {
			s.visit(entry)
			_ = unix.Close(entry)
		}
	}
}

// needsVisit settles most files with one system call.
func (s sweep) needsVisit(folder int, name string) bool {
	var stat unix.Statx_t
	err := unix.Statx(folder, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, sweptFields, &stat)
	return err == nil && (stat.Mode&unix.S_IFMT == unix.S_IFDIR || s.isRecent(stat.Ctime))
}

func (s sweep) isRecent(stamp unix.StatxTimestamp) bool {
	return !time.Unix(stamp.Sec, int64(stamp.Nsec)).Before(s.since)
}

func (s sweep) mend(file int, stat *unix.Statx_t) {
	// The bits go first, so that the file is never set-ID to the user.
	if stat.Mode&unix.S_IFMT == unix.S_IFREG {
		if stat.Mode&setIDBits != 0 {
			_ = s.proc.chmod(file, uint32(stat.Mode)&0o7777&^setIDBits)
		}
		if hasCapabilities(file) {
			// A change of owner, even to the same one, removes them.
			_ = unix.Fchownat(file, "", -1, -1, unix.AT_EMPTY_PATH)
		}
	}
	if s.isStray(stat) {
		_ = unix.Fchownat(file, "", s.user.UID, s.user.GID, unix.AT_EMPTY_PATH)
	}
}

func hasCapabilities(file int) bool {
	_, err := unix.Getxattr("/proc/self/fd/"+strconv.Itoa(file), capabilityAttribute, nil)
	return err == nil
}

func (s sweep) isStray(stat *unix.Statx_t) bool {
	owner := int(stat.Uid)
	if owner == s.user.UID || slices.Contains(s.spared, owner) {
		return false
	}
	// A person's file stays theirs when a box edits it.
	return !s.byRoot || stat.Mask&unix.STATX_BTIME != 0 && s.isRecent(stat.Btime)
}

// A sweepOrder is the sweep that a box still owes, with the host's paths.
type sweepOrder struct {
	Folders []text
	Since   time.Time
	ByRoot  bool
}

var sweepTask = userns.Task[sweepOrder, struct{}]{Name: "paddock-sweep", Do: func(order sweepOrder, _ []*os.File) (struct{}, error) {
	proc, err := openProcFolder()
	if err != nil {
		return struct{}{}, err
	}
	defer unix.Close(int(proc))
	invoker := userns.Owner{UID: os.Geteuid(), GID: os.Getegid()}
	for _, path := range order.Folders {
		// A folder that has been moved or deleted since is out of our hands.
		if folder, err := openWithoutLinks(string(path)); err == nil {
			sweep{proc: proc, user: invoker, since: order.Since, byRoot: order.ByRoot}.run(folder)
			_ = unix.Close(folder)
		}
	}
	return struct{}{}, nil
}}

// sweepAfter makes the sweep that a box which has ended still owes, however it ended.
func sweepAfter(ref driver.Ref) error {
	path := filepath.Join(ref.Dir, lockName)
	record, _ := os.ReadFile(path)
	var order sweepOrder
	if json.Unmarshal(record, &order) != nil {
		return nil // there is none
	}
	if _, err := sweepTask.Run(context.Background(), order); err != nil {
		return fmt.Errorf("give you back the files that %s wrote: %w", ref.Instance, err)
	}
	return os.Truncate(path, 0)
}
