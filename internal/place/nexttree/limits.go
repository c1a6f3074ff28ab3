package nexttree

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/place/gitrepo"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

const (
	largestTree = 8 << 30
	// A tree takes no more than one part in so many of the disk's free blocks and inodes.
	freeShare = 10
	// mostTrees is the number of repositories that have one.
	mostTrees = 4
	longest   = 7 * 24 * time.Hour
)

func hasRoom(folder string, size warmtree.Summary) bool {
	var disk unix.Statfs_t
	if unix.Statfs(folder, &disk) != nil {
		return false
	}
	countsInodes := disk.Files > 0
	return size.Bytes <= largestTree && uint64(size.Bytes) <= disk.Bavail*uint64(disk.Bsize)/freeShare &&
		(!countsInodes || uint64(size.Files) <= disk.Ffree/freeShare)
}

// A used is a repository's folder, with the time of the last change in it.
type used struct {
	folder string
	at     time.Time
}

func newestFirst(store gitrepo.Store) (all []used) {
	entries, _ := os.ReadDir(allFolders(store))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			all = append(all, used{filepath.Join(allFolders(store), entry.Name()), info.ModTime()})
		}
	}
	slices.SortFunc(all, func(a, b used) int { return b.at.Compare(a.at) })
	return all
}

// Expire deletes the trees that no cut has wanted for a week.
func Expire(store gitrepo.Store) {
	for _, u := range newestFirst(store) {
		if time.Since(u.at) > longest {
			removeIfIdle(u.folder)
		}
	}
}

// removeOldest makes room for a tree in the given folder.
func removeOldest(store gitrepo.Store, wanted string) {
	Expire(store)
	others := slices.DeleteFunc(newestFirst(store), func(u used) bool { return u.folder == wanted })
	for _, u := range others[min(len(others), mostTrees-1):] {
		removeIfIdle(u.folder)
	}
}

func removeIfIdle(folder string) {
	lock, err := state.TryLockDir(folder)
	if err != nil {
		return
	}
	defer lock.Unlock()
	if !state.IsLocked(filepath.Join(folder, busyName)) {
		_ = remove(folder)
	}
}

// remove deletes a folder whose lock the caller holds.
func remove(folder string) error {
	if err := discard(folder); err != nil {
		return err
	}
	return filetree.Remove(folder)
}

// Size returns the disk space that the prepared trees take.
func Size(store gitrepo.Store) (bytes int64) {
	for _, u := range newestFirst(store) {
		bytes += filetree.Size(filepath.Join(u.folder, treeName))
	}
	return bytes
}

// Clear deletes every prepared tree, and stops the work on those that are not ready.
func Clear(store gitrepo.Store) (failures error) {
	for _, u := range newestFirst(store) {
		_ = os.Remove(filepath.Join(u.folder, busyName))
		lock, err := state.LockDir(u.folder)
		if err == nil {
			err = remove(u.folder)
			lock.Unlock()
		}
		if !filetree.Absent(err) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
