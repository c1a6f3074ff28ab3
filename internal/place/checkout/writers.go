package checkout

import (
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/state"
)

// A writerList is the shares of all boxes, as they were at one stamp of sharesMark.
type writerList struct {
	stamp  *filestamp.Stamp
	shares []share
}

// sharesMark is a file that changes with each new share. Finding the shares takes
// a look at every node, which a sweep repeats only after such a change.
func (s Store) sharesMark() string { return filepath.Join(s.Dir, "shares.mark") }

// markNewShare makes the mark longer, since its time may not change within one
// tick of the clock. A hole takes no room on the disk.
func (s Store) markNewShare() error {
	mark, err := os.OpenFile(s.sharesMark(), os.O_WRONLY|os.O_CREATE, state.FileMode)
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

// WriterIn names a box that can write below dir, if any.
func (s *Sweep) WriterIn(dir string) string {
	var stat unix.Stat_t
	_ = unix.Stat(s.store.sharesMark(), &stat)
	stamp := filestamp.Of(&stat)
	if s.writers.stamp == nil || *s.writers.stamp != stamp {
		s.writers = writerList{&stamp, s.store.writers()}
	}
	for _, record := range s.writers.shares {
		writes := slices.ContainsFunc(record.Sources, func(source string) bool { return state.Within(source, dir) })
		// The sweep itself may have removed the box since.
		if writes && IsShared(filepath.Join(s.store.Dir, "nodes", record.Box, DirName)) {
			return record.Box
		}
	}
	return ""
}
