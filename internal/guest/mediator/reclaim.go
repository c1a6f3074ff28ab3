//go:build linux

package mediator

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// A reclaim gives the user the files that a box left to its other users, and takes
// set-ID bits and capabilities off those that it changed. It follows no link.
// What it may not read or change was out of the box's reach too, so it goes on.
type reclaim struct {
	proc  procFolder
	user  userns.Owner
	since time.Time
	// exempt are users who keep their files.
	exempt []int
	// byRoot says that other owners may be people, and not only the user's subordinate IDs.
	byRoot bool
}

const reclaimFields = unix.STATX_BASIC_STATS | unix.STATX_BTIME

func (s reclaim) run(top int) {
	var stat unix.Statx_t
	if unix.Statx(top, "", unix.AT_EMPTY_PATH, reclaimFields, &stat) != nil {
		return
	}
	if s.byRoot {
		// Root has mounted someone's folder, in which they may be at work.
		s.exempt = append(slices.Clone(s.exempt), int(stat.Uid))
	}
	s.visit(top)
}

// visit takes a file that was opened with O_PATH, and so cannot be swapped for another.
func (s reclaim) visit(file int) {
	var stat unix.Statx_t
	if unix.Statx(file, "", unix.AT_EMPTY_PATH, reclaimFields, &stat) != nil {
		return
	}
	if s.isRecent(stat.Ctime) {
		s.fix(file, &stat)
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

// needsVisit rules out most files with one system call.
func (s reclaim) needsVisit(folder int, name string) bool {
	var stat unix.Statx_t
	err := unix.Statx(folder, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, reclaimFields, &stat)
	return err == nil && (stat.Mode&unix.S_IFMT == unix.S_IFDIR || s.isRecent(stat.Ctime))
}

func (s reclaim) isRecent(stamp unix.StatxTimestamp) bool {
	return !time.Unix(stamp.Sec, int64(stamp.Nsec)).Before(s.since)
}

func (s reclaim) fix(file int, stat *unix.Statx_t) {
	// The bits go first, so that the file is never set-ID to the user.
	if stat.Mode&unix.S_IFMT == unix.S_IFREG {
		if stat.Mode&setIDBits != 0 {
			_ = s.proc.chmod(file, uint32(stat.Mode)&0o7777&^setIDBits)
		}
		if _, err := unix.Getxattr("/proc/"+ownFile(file), capabilityAttribute, nil); err == nil {
			// A change of owner, even to the same one, removes capabilities.
			_ = unix.Fchownat(file, "", -1, -1, unix.AT_EMPTY_PATH)
		}
	}
	if s.needsNewOwner(stat) {
		_ = unix.Fchownat(file, "", s.user.UID, s.user.GID, unix.AT_EMPTY_PATH)
	}
}

func (s reclaim) needsNewOwner(stat *unix.Statx_t) bool {
	owner := int(stat.Uid)
	if owner == s.user.UID || slices.Contains(s.exempt, owner) {
		return false
	}
	// A person's file stays theirs when a box edits it.
	return !s.byRoot || stat.Mask&unix.STATX_BTIME != 0 && s.isRecent(stat.Btime)
}

// A pendingReclaim is a reclaim that has yet to be made, with the host's paths.
type pendingReclaim struct {
	Folders []wire.Text
	Since   time.Time
	ByRoot  bool
}

var reclaimJob = userns.Job[pendingReclaim, struct{}]{Name: "paddock-reclaim", Do: func(order pendingReclaim, _ []*os.File) (struct{}, error) {
	proc, err := openProcFolder()
	if err != nil {
		return struct{}{}, err
	}
	defer unix.Close(int(proc))
	invoker := userns.Owner{UID: os.Geteuid(), GID: os.Getegid()}
	for _, path := range order.Folders {
		// A folder that has been moved or deleted since is out of our hands.
		if folder, err := portable.OpenNoLinks(string(path), unix.O_PATH); err == nil {
			reclaim{proc: proc, user: invoker, since: order.Since, byRoot: order.ByRoot}.run(folder)
			_ = unix.Close(folder)
		}
	}
	return struct{}{}, nil
}}

// Role is the job for which ReclaimAfter starts this binary again.
func Role() userns.Role { return reclaimJob.Role() }

// ReclaimAfter makes the reclaim that is pending in the Record of a box that has
// ended, however it ended.
func ReclaimAfter(record string) error {
	content, _ := os.ReadFile(record)
	var order pendingReclaim
	if json.Unmarshal(content, &order) != nil {
		return nil // there is none
	}
	if _, err := reclaimJob.Run(context.Background(), order); err != nil {
		return err
	}
	return os.Truncate(record, 0)
}
