package trust

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/sys/state"
)

// A Definition is a recipe as it is now.
type Definition struct {
	// Scope is where Name means this recipe: a folder, or a file that was given by its path.
	Scope, Name string
	// Outer has the folders around Scope, nearest first, whose recipes would
	// apply in it if it had none.
	Outer []string
	// Local is set if a file of the scope itself defines the recipe.
	Local bool
	// Default is set if it is booted when no recipe is named.
	Default bool
	Access  Access
	// Files are all that it is made from, and those that would count if they existed.
	Files []string
	// Revision is the commit that the files come from, if they come from one.
	Revision string
	// ReadAt is when the files were read.
	ReadAt int64
	// BuildInputs gives the files that its build's commands see, with their change times. It may be nil.
	BuildInputs func() map[string]int64
	// Periods lists the write periods in which the files can have changed after a Baseline.
	Periods func(Baseline) []WritePeriod
}

// A Baseline is a recipe as it last was with a person's consent.
type Baseline struct {
	Access   Access           `json:"reach"`
	At       int64            `json:"at"`
	Revision string           `json:"revision,omitempty"`
	Files    map[string]int64 `json:"files"` // with their change times
}

// defaultName holds the baseline of whichever recipe is the default.
const defaultName = ""

type scopeRecord struct {
	Version state.Version       `json:"version"`
	Scope   string              `json:"scope"`
	Recipes map[string]Baseline `json:"recipes"`
}

func (s Store) scopePath(scope string) string {
	return filepath.Join(s.Dir, "network", "scopes", nameFor(scope))
}

// baselines gives none for a record that is damaged, as for a recipe that is new.
func (s Store) baselines(scope string) map[string]Baseline {
	record, err := state.ReadJSON[scopeRecord](s.scopePath(scope))
	if err != nil || record.Recipes == nil {
		return map[string]Baseline{}
	}
	return record.Recipes
}

// nearest finds a name's baseline in the first of the scopes that has one.
func (s Store) nearest(name string, scopes []string) (Baseline, bool) {
	for _, scope := range scopes {
		if baseline, found := s.baselines(scope)[name]; found {
			return baseline, true
		}
	}
	return Baseline{}, false
}

// Widening lists, as grants, the network that a recipe has gained by a change
// that a box could have written. No earlier approval covers them; Accept does.
func (s Store) Widening(d Definition) []string {
	own := s.baselines(d.Scope)
	baseline, known := own[d.Name]
	inherited := false
	if !known {
		baseline, inherited = s.nearest(d.Name, d.Outer)
	}
	var grants []string
	if known || inherited {
		grants = d.gainedSince(baseline, "")
	}
	if len(grants) == 0 && !known && (d.Local || !inherited) {
		grants = d.gainedByWriters()
	}
	if len(grants) == 0 && d.Default {
		former, found := own[defaultName]
		if !found {
			former, found = s.nearest(defaultName, d.Outer)
		}
		if found {
			grants = d.gainedSince(former, "be the default recipe, and ")
		}
	}
	if !known {
		baseline = Baseline{}
	}
	return append(grants, d.gainedByBuild(baseline)...)
}

// gainedSince compares the recipe with what stood in its place.
func (d Definition) gainedSince(baseline Baseline, prefix string) []string {
	grants := d.Access.beyond(baseline.Access)
	if len(grants) == 0 {
		return nil
	}
	// The former files too: a box may have deleted the one that hid this recipe.
	files := slices.Concat(d.Files, slices.Sorted(maps.Keys(baseline.Files)))
	for _, period := range d.Periods(baseline) {
		for _, path := range files {
			_, watched := baseline.Files[path]
			if slices.Contains(period.Changed, path) || !watched && period.spans(path, changeTime(path)) {
				return blame(grants, prefix, period, path)
			}
		}
	}
	return nil
}

// gainedByWriters compares a new recipe with what the boxes that could have written it had.
func (d Definition) gainedByWriters() []string {
	for _, period := range d.Periods(Baseline{}) {
		for _, path := range d.Files {
			if !slices.Contains(period.Changed, path) && !period.spans(path, changeTime(path)) {
				continue
			}
			for _, rules := range period.Egress {
				// A box with open egress could already send away whatever it saw.
				writer := Access{Egress: rules}
				if grants := d.Access.beyond(writer); len(grants) > 0 && !writer.isOpen() {
					return blame(grants, "", period, path)
				}
			}
		}
	}
	return nil
}

// gainedByBuild looks for a file that a box without open egress has written, and
// that a command of the build, which has it, could run or send away.
func (d Definition) gainedByBuild(baseline Baseline) []string {
	if d.BuildInputs == nil || d.Access.isOpen() || baseline.Access.isOpen() {
		return nil
	}
	periods := slices.DeleteFunc(d.Periods(baseline), func(w WritePeriod) bool { return w.Reviewed || w.had(openEgress()) })
	if len(periods) == 0 {
		return nil
	}
	inputs := d.BuildInputs()
	paths := slices.Sorted(maps.Keys(inputs))
	for _, period := range periods {
		changed := map[string]bool{}
		for _, path := range period.Changed {
			changed[path] = true
		}
		for _, path := range paths {
			if inputs[path] > baseline.At && (changed[path] || period.spans(path, inputs[path])) {
				return blame([]string{"build its image from changed files, which is done with open egress"}, "", period, path)
			}
		}
	}
	return nil
}

func blame(grants []string, prefix string, period WritePeriod, path string) []string {
	blamed := make([]string, len(grants))
	for i, grant := range grants {
		blamed[i] = fmt.Sprintf("%s%s (%s could have changed %q)", prefix, grant, period.Writer, path)
	}
	return blamed
}

func (d Definition) baseline() Baseline {
	baseline := Baseline{Access: d.Access, At: d.ReadAt, Revision: d.Revision, Files: map[string]int64{}}
	for _, path := range d.Files {
		baseline.Files[path] = changeTime(path)
	}
	return baseline
}

func (d Definition) names() []string {
	if d.Default {
		return []string{d.Name, defaultName}
	}
	return []string{d.Name}
}

// IsCurrent reports whether Accept would record nothing new, as at most boots.
func (s Store) IsCurrent(d Definition) bool {
	own, now := s.baselines(d.Scope), d.baseline()
	for _, name := range d.names() {
		was, known := own[name]
		if !known || !was.Access.equal(now.Access) || was.Revision != now.Revision {
			return false
		}
		for path, changed := range now.Files {
			if recorded, watched := was.Files[path]; !watched || recorded != changed {
				return false
			}
		}
	}
	return true
}

// Accept records each recipe of one scope as the Baseline that later changes are compared with.
func (s Store) Accept(scope string, definitions ...Definition) error {
	return s.accept(scope, definitions, state.WriteJSON)
}

// AcceptUnsynced is Accept without waiting for the disk. If a power cut takes
// the record, its recipes are new again, and measured by what their writers had.
func (s Store) AcceptUnsynced(scope string, definitions ...Definition) error {
	return s.accept(scope, definitions, state.WriteJSONUnsynced)
}

func (s Store) accept(scope string, definitions []Definition, write func(string, scopeRecord) error) error {
	lock, err := s.lock()
	if err != nil {
		return err
	}
	defer lock.Unlock()
	record := scopeRecord{Scope: scope, Recipes: s.baselines(scope)}
	var files []string
	for _, d := range definitions {
		files = append(files, d.Files...)
		for _, name := range d.names() {
			record.Recipes[name] = d.baseline()
		}
	}
	if err := s.watch(files); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(s.scopePath(scope)), state.DirMode); err != nil {
		return err
	}
	return write(s.scopePath(scope), record)
}
