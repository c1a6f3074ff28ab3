package check

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// mostKept is how many verdicts a place keeps. A queue makes several, and a rewind may return to an old tree.
const mostKept = 10

// A Store has a folder for each verdict, which is locked while its checks run.
type Store struct{ Dir string }

func (s Store) path(key, name string) string { return filepath.Join(s.Dir, key, name) }

const (
	lockName    = "lock"
	verdictName = "verdict.json"
)

func logName(result int) string { return strconv.Itoa(result) + ".log" }

// IsEmpty reports that no check has ever begun.
func (s Store) IsEmpty() bool { return !filetree.Exists(s.Dir) }

// TryLock takes the right to run the checks for a key.
func (s Store) TryLock(key string) (*state.Lock, error) {
	return state.TryLockFile(s.path(key, lockName))
}

// Find returns the verdict for a key without its logs, or nil.
func (s Store) Find(key string) *Verdict {
	verdict, err := state.ReadJSON[Verdict](s.path(key, verdictName))
	if err != nil || key == "" || verdict.Key != key {
		return nil
	}
	return &verdict
}

// WithLogs fills in the logs of a verdict, which may be nil.
func (s Store) WithLogs(v *Verdict) *Verdict {
	for i := 0; v != nil && i < len(v.Results); i++ {
		log, _ := os.ReadFile(s.path(v.Key, logName(i))) // the verdict holds without it
		v.Results[i].Log = string(log)
	}
	return v
}

// Status says how the checks stand for a key, and gives the verdict if there is one.
func (s Store) Status(key string) (Status, *Verdict) {
	switch verdict := s.Find(key); {
	case key == "":
		return Unchecked, nil
	case state.IsLocked(s.path(key, lockName)):
		return Running, nil
	case verdict != nil && verdict.Passed:
		return Passed, verdict
	case verdict != nil:
		return Failed, verdict
	case s.Newest() != nil:
		return Outdated, nil
	}
	return Unchecked, nil
}

// Newest returns the last verdict on any tree, or nil.
func (s Store) Newest() *Verdict {
	for _, key := range s.keys() {
		if verdict := s.Find(key); verdict != nil {
			return verdict
		}
	}
	return nil
}

// keys lists the newest first.
func (s Store) keys() (keys []string) {
	entries, _ := os.ReadDir(s.Dir)
	changed := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !strings.HasPrefix(entry.Name(), ".") {
			keys, changed[entry.Name()] = append(keys, entry.Name()), info.ModTime()
		}
	}
	slices.SortFunc(keys, func(a, b string) int { return changed[b].Compare(changed[a]) })
	return keys
}

// Save needs the key's lock. A verdict that a power cut loses is only found again, so nothing waits for the disk.
func (s Store) Save(v Verdict) error {
	v.Results = slices.Clone(v.Results)
	for i := range v.Results {
		if err := state.WriteFileUnsynced(s.path(v.Key, logName(i)), []byte(v.Results[i].Log)); err != nil {
			return err
		}
		v.Results[i].Log = ""
	}
	if err := state.WriteJSONUnsynced(s.path(v.Key, verdictName), v); err != nil {
		return err
	}
	keys := s.keys()
	for _, old := range keys[min(len(keys), mostKept):] {
		if !state.IsLocked(s.path(old, lockName)) {
			_ = os.RemoveAll(filepath.Join(s.Dir, old)) // the next verdict tries again
		}
	}
	return nil
}
