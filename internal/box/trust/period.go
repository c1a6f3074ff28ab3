package trust

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/net/policy"
	"paddock/internal/sys/state"
	"paddock/internal/sys/textfile"
)

// A WritePeriod is a span of time in which a box could write some folders of the host. Times
// are nanoseconds, as in a file's change time.
type WritePeriod struct {
	// Writer names the box for a person, as in "the box api".
	Writer  string   `json:"writer"`
	Folders []string `json:"folders"`
	// Egress has the rules of each box that the period stands for.
	Egress []policy.Rules `json:"egress"`
	Since  int64          `json:"since"`
	Until  int64          `json:"until"`
	// Changed has the files that are known to have changed in that time. It still
	// tells after a person has edited them too, when their change time does not.
	Changed []string `json:"changed,omitempty"`
	// Reviewed is set if a person saw the changes before they reached the folders.
	Reviewed bool `json:"reviewed,omitempty"`
}

// AddEgress adds the network rules of further boxes that could write in the period.
// Only the narrowest are kept: a box can gain network by editing a recipe only if
// the recipe gives more than that box had, so the box that had least decides.
func (w *WritePeriod) AddEgress(further []policy.Rules) {
	for _, rules := range further {
		if !slices.ContainsFunc(w.Egress, rules.Covers) {
			w.Egress = append(w.Egress, rules)
		}
	}
}

func (w WritePeriod) covers(path string) bool { return state.WithinAny(path, w.Folders) }

// spans reports whether a file with that change time was last changed during the period.
func (w WritePeriod) spans(path string, changed int64) bool {
	return !w.Reviewed && w.covers(path) && w.Since < changed && changed <= w.Until
}

// had reports whether every box of the period could itself reach all that rules allow.
func (w WritePeriod) had(rules policy.Rules) bool {
	return !slices.ContainsFunc(w.Egress, func(own policy.Rules) bool { return !own.Covers(rules) })
}

// An openPeriod is one that has not ended.
type openPeriod struct {
	Version state.Version `json:"version"`
	WritePeriod
	// Owner is a folder that exists for as long as the period can last.
	Owner string `json:"owner"`
	// Digests has what the watched files held when it began.
	Digests map[string]string `json:"digests"`
}

func (s Store) openDir() string { return filepath.Join(s.Dir, "network", "open") }

func (s Store) openPath(owner string) string { return filepath.Join(s.openDir(), nameFor(owner)) }

// Begin records that a period starts now. It notes what the watched files in its
// folders hold, and the further ones given. End must follow, with the same owner.
func (s Store) Begin(owner string, period WritePeriod, further ...string) error {
	open := openPeriod{WritePeriod: period, Owner: owner, Digests: map[string]string{}}
	open.Since = time.Now().UnixNano()
	for _, path := range append(s.watched(), further...) {
		if _, noted := open.Digests[path]; !noted && period.covers(path) {
			open.Digests[path] = digestOf(path)
		}
	}
	if err := os.MkdirAll(s.openDir(), state.DirMode); err != nil {
		return err
	}
	// Waiting for the disk would double the time of a boot.
	return state.WriteJSONUnsynced(s.openPath(owner), open)
}

// End moves an owner's write period, if it has one, to the history.
func (s Store) End(owner string) error {
	path := s.openPath(owner)
	open, err := state.ReadJSON[openPeriod](path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		period := open.asOfNow(s.watched(), false)
		err = s.addToHistory(period)
		// A box with open egress is never blamed for a change, so nobody need wait for it.
		if !period.had(openEgress()) {
			awaitFileClock(path, period.Until)
		}
	}
	if err != nil && !errors.Is(err, state.ErrDamaged) {
		return err
	}
	return os.RemoveAll(path)
}

// awaitFileClock returns once a file that changes gets a later time than moment.
// Files take their times from a clock that lags by some milliseconds, so the
// user's next edit could otherwise pass for the box's. It touches the file at path.
func awaitFileClock(path string, moment int64) {
	const mostTries = 20
	for try := 0; try < mostTries && changeTime(path) <= moment; try++ {
		// Since Linux 6.13, the second touch within a tick moves that clock on.
		if try > 1 {
			time.Sleep(time.Millisecond)
		}
		_ = os.Chtimes(path, time.Time{}, time.Now())
	}
}

// asOfNow gives the period as if it ended now. A box that is running can put a
// file back after it was read, so there any change of the file counts.
func (o openPeriod) asOfNow(watched []string, running bool) WritePeriod {
	period := o.WritePeriod
	period.Until = time.Now().UnixNano()
	for path, before := range o.Digests {
		if digestOf(path) != before {
			period.Changed = append(period.Changed, path)
		}
	}
	for _, path := range watched {
		_, noted := o.Digests[path]
		if (running || !noted) && period.spans(path, changeTime(path)) {
			period.Changed = append(period.Changed, path)
		}
	}
	return period
}

// PeriodsSince lists the periods that had not ended at that time.
func (s Store) PeriodsSince(since int64) []WritePeriod {
	// The open ones first: End adds to the history before it deletes.
	var periods []WritePeriod
	entries, _ := os.ReadDir(s.openDir())
	watched := s.watched()
	for _, entry := range entries {
		open, err := state.ReadJSON[openPeriod](filepath.Join(s.openDir(), entry.Name()))
		if err != nil {
			continue
		}
		if _, err := os.Lstat(open.Owner); errors.Is(err, fs.ErrNotExist) && s.End(open.Owner) == nil {
			continue
		}
		periods = append(periods, open.asOfNow(watched, true))
	}
	for _, period := range s.history() {
		if period.Until > since {
			periods = append(periods, period)
		}
	}
	return periods
}

// digestOf hashes a file's text. It is empty for one that is missing.
func digestOf(path string) string {
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ""
	} else if err != nil {
		return "unreadable"
	}
	return Digest(text)
}

// changeTime is 0 for a missing file. Unlike the time of modification, no program can set it.
func changeTime(path string) int64 {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return 0
	}
	return stat.Ctim.Nano()
}

// Writers returns a function that names the box which could have made a file's last change,
// given the file's change time. It reads the periods once, when it is first called.
func (s Store) Writers() func(path string, changed int64) string {
	periods := sync.OnceValue(func() []WritePeriod { return s.PeriodsSince(0) })
	return func(path string, changed int64) string {
		for _, period := range periods() {
			if period.spans(path, changed) {
				return period.Writer
			}
		}
		return ""
	}
}
