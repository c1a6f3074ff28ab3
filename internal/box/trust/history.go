package trust

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/state"
)

// longestHistory is the size in bytes past which older periods are merged.
const longestHistory = 256 << 10

func (s Store) historyPath() string { return filepath.Join(s.Dir, "network", "visits.jsonl") }
func (s Store) watchedPath() string { return filepath.Join(s.Dir, "network", "watched") }

// lock guards every change under network/ but those of open periods.
func (s Store) lock() (*state.Lock, error) {
	return state.LockFile(filepath.Join(s.Dir, "network", "lock"))
}

// history lists the periods that have ended, oldest first.
func (s Store) history() []WritePeriod {
	data, _ := os.ReadFile(s.historyPath())
	var periods []WritePeriod
	for line := range bytes.Lines(data) {
		var period WritePeriod
		if json.Unmarshal(line, &period) == nil {
			periods = append(periods, period)
		}
	}
	return periods
}

func encodePeriods(periods ...WritePeriod) []byte {
	var data []byte
	for _, period := range periods {
		line, _ := json.Marshal(period)
		// The newline comes first, so that a line which a crash cut short does not swallow this one.
		data = append(append(data, '\n'), line...)
	}
	return data
}

func (s Store) addToHistory(period WritePeriod) error {
	lock, err := s.lock()
	if err != nil {
		return err
	}
	defer lock.Unlock()
	file, err := os.OpenFile(s.historyPath(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, state.FileMode)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(encodePeriods(period)); err != nil {
		return err
	}
	// A power cut must not keep a box's change and lose who made it.
	if len(period.Changed) > 0 {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	info, err := file.Stat()
	if err != nil || info.Size() < longestHistory {
		return err
	}
	return state.WriteFile(s.historyPath(), encodePeriods(shorten(s.history())...))
}

// shorten keeps the newest periods, and merges the older ones of each folder that
// still exists into one. That blames boxes for more, and never for less.
func shorten(periods []WritePeriod) []WritePeriod {
	const keptWhole = 100
	older := max(len(periods)-keptWhole, 0)
	type kind struct {
		folder   string
		reviewed bool
	}
	var merged []WritePeriod
	position := map[kind]int{}
	for _, period := range periods[:older] {
		for _, folder := range period.Folders {
			if changeTime(folder) == 0 {
				continue
			}
			key := kind{folder, period.Reviewed}
			if _, known := position[key]; !known {
				position[key] = len(merged)
				merged = append(merged, WritePeriod{Writer: "an earlier box", Folders: []string{folder}, Since: period.Since, Reviewed: period.Reviewed})
			}
			merged[position[key]].absorb(period)
		}
	}
	return append(merged, periods[older:]...)
}

func (w *WritePeriod) absorb(other WritePeriod) {
	w.Since, w.Until = min(w.Since, other.Since), max(w.Until, other.Until)
	w.AddEgress(other.Egress)
	for _, path := range other.Changed {
		if w.covers(path) && !slices.Contains(w.Changed, path) {
			w.Changed = append(w.Changed, path)
		}
	}
}

// watched lists the files that the recipes of earlier boots were made from.
func (s Store) watched() []string {
	data, _ := os.ReadFile(s.watchedPath())
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 })
}

// watch adds files to that list, and drops those whose folder is gone. The caller holds the lock.
func (s Store) watch(files []string) error {
	watched := s.watched()
	count := len(watched)
	for _, path := range files {
		if !slices.Contains(watched, path) {
			watched = append(watched, path)
		}
	}
	if len(watched) == count {
		return nil
	}
	watched = slices.DeleteFunc(watched, func(path string) bool {
		return !slices.Contains(files, path) && changeTime(filepath.Dir(path)) == 0
	})
	return state.WriteFileUnsynced(s.watchedPath(), []byte(strings.Join(watched, "\x00")))
}
