package access

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/state"
)

// Writers keeps the records of all boxes for a command that asks many times.
type Writers struct {
	stamp   *filestamp.Stamp
	records []Record
}

// markPath is a file that changes with each new record. Finding the records takes
// a look at every node, which Writers repeats only after such a change.
func markPath(storeDir string) string { return filepath.Join(storeDir, "shares.mark") }

// markNewRecord makes the mark longer, since its time may not change within one
// tick of the clock. A hole takes no room on the disk.
func markNewRecord(storeDir string) error {
	mark, err := os.OpenFile(markPath(storeDir), os.O_WRONLY|os.O_CREATE, state.FileMode)
	if err != nil {
		return err
	}
	defer mark.Close()
	info, err := mark.Stat()
	if err != nil {
		return err
	}
	return mark.Truncate(info.Size() + 1)
}

// In names a box that can write below dir, if any.
func (w *Writers) In(storeDir, dir string) string {
	var stat unix.Stat_t
	_ = unix.Stat(markPath(storeDir), &stat)
	stamp := filestamp.Of(&stat)
	if w.stamp == nil || *w.stamp != stamp {
		*w = Writers{&stamp, allRecords(storeDir)}
	}
	for _, record := range w.records {
		writes := slices.ContainsFunc(record.Sources, func(source string) bool { return state.Within(source, dir) })
		// The same command may have removed the box since.
		if writes && IsOpen(filepath.Join(storeDir, "nodes", record.Box, DirName)) {
			return record.Box
		}
	}
	return ""
}
