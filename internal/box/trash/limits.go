package trash

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/go-units"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// Entries stay for the Retention, as long as they fit the cap.
const (
	Retention   = 7 * 24 * time.Hour
	DefaultCap  = 10 << 30
	CapVariable = "PADDOCK_TRASH_CAP"
)

// Cap returns how many bytes the user lets the trash take.
func Cap() (int64, error) {
	text := os.Getenv(CapVariable)
	if text == "" {
		return DefaultCap, nil
	}
	size, err := units.RAMInBytes(text)
	if err != nil {
		return 0, fmt.Errorf("%s is %q: give a size such as 20g", CapVariable, text)
	}
	return size, nil
}

// WhyDue says which limit an entry that Due returned has met.
func (e Entry) WhyDue(now time.Time) string {
	if now.After(e.Expires) {
		return "its seven days are over"
	}
	return "the trash is over its cap (" + CapVariable + ")"
}

// Due picks what must go from a List: the entries that have expired, then the
// oldest until the rest fit into room bytes. It passes over the entries that are
// protected, even if the rest then do not fit.
func Due(entries []Entry, now time.Time, room int64, protected func(Entry) bool) []Entry {
	var total int64
	for _, entry := range entries {
		total += entry.Bytes
	}
	var due []Entry
	for _, entry := range entries {
		if (now.After(entry.Expires) || total > room) && !protected(entry) && entry.Sealed() {
			due = append(due, entry)
			total -= entry.Bytes
		}
	}
	return due
}

// ErrBusy is about an entry that is being filled or restored.
var ErrBusy = errors.New("stays in the trash, as it is being removed or restored")

// Delete deletes entries for good, and returns those of which nothing remains.
// It also clears away what earlier deletions left.
func (s Store) Delete(entries []Entry) (deleted []Entry, failures []error) {
	files, _ := os.ReadDir(s.Dir)
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), deletedSuffix) {
			continue
		}
		if err := clearAway(filepath.Join(s.Dir, file.Name())); err != nil {
			failures = append(failures, err)
		}
	}
	for _, entry := range entries {
		switch err := deleteIdle(entry); {
		case err == nil:
			deleted = append(deleted, entry)
		case !errors.Is(err, ErrNoEntry):
			failures = append(failures, err)
		}
	}
	return deleted, failures
}

func clearAway(path string) error {
	lock, err := state.TryLockDir(path)
	if err != nil {
		return nil //nolint:nilerr // another command is deleting it, or has
	}
	defer lock.Unlock()
	return filetree.Remove(path)
}

func deleteIdle(entry Entry) error {
	lock, err := state.TryLockDir(entry.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ErrNoEntry // another command has restored or deleted it
	case errors.Is(err, state.ErrLocked):
		return fmt.Errorf("%s %w", entry.ID, ErrBusy)
	case err != nil:
		return err
	}
	locked := Locked{entry, lock}
	defer locked.Unlock()
	if !entry.Sealed() {
		return fmt.Errorf("%s %w", entry.ID, ErrBusy)
	}
	return locked.Delete()
}
