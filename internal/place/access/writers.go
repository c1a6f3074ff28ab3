package access

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/state"
)

// allRecords reads the record of every box that has one.
func allRecords(storeDir string) (records []Record) {
	nodes := filepath.Join(storeDir, "nodes")
	entries, _ := os.ReadDir(nodes)
	for _, entry := range entries {
		if record, err := Read(filepath.Join(nodes, entry.Name(), DirName)); err == nil {
			records = append(records, record)
		}
	}
	return records
}

// WriterOf names a box that can write one of the Git directories, if any.
func WriterOf(storeDir string, gitDirs ...string) string {
	for _, record := range allRecords(storeDir) {
		if slices.ContainsFunc(gitDirs, func(dir string) bool { return state.WithinAny(dir, record.Sources) && !record.Hides(dir) }) {
			return record.Box
		}
	}
	return ""
}

// Writers keeps the records of all boxes for a command that asks many times.
// Without it, removing n places would read n² records.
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
