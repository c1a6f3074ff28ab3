package feature

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"paddock/internal/image"
)

// inOrder sorts Features in rounds, as the specification does. Each round takes those that wait
// for no other, and of these only the ones that come first in overrideFeatureInstallOrder.
func inOrder(features []*feature, override []string, dir string) ([]*feature, error) {
	rank := func(f *feature) int {
		if i := slices.IndexFunc(override, func(id string) bool { return f.isCalled(id, dir) }); i >= 0 {
			return i
		}
		return len(override)
	}
	left := slices.Clone(features)
	slices.SortStableFunc(left, func(a, b *feature) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.name, b.name), cmp.Compare(a.ID, b.ID),
			cmp.Compare(len(b.Options), len(a.Options)), cmp.Compare(image.KeyOf(a.Options), image.KeyOf(b.Options)))
	})
	awaited := map[*feature][]*feature{}
	for _, f := range features {
		awaited[f] = f.awaits(features, dir)
	}
	var sorted []*feature
	for len(left) > 0 {
		var round []*feature
		for _, f := range left {
			waits := slices.ContainsFunc(awaited[f], func(other *feature) bool { return slices.Contains(left, other) })
			if !waits && (len(round) == 0 || rank(f) == rank(round[0])) {
				round = append(round, f)
			}
		}
		if len(round) == 0 {
			return nil, errCircle(left)
		}
		sorted = append(sorted, round...)
		left = slices.DeleteFunc(left, func(f *feature) bool { return slices.Contains(round, f) })
	}
	return sorted, nil
}

// awaits lists those among all that must be installed before f.
func (f *feature) awaits(all []*feature, dir string) []*feature {
	before := slices.Clone(f.needs)
	for _, id := range f.InstallsAfter {
		if ref, err := parseReference(id, dir); err == nil && ref.name != f.name {
			before = append(before, slices.DeleteFunc(slices.Clone(all), func(other *feature) bool { return !other.hasName(ref.name) })...)
		}
	}
	return before
}

// isCalled reports whether an ID means the Feature, in whichever version.
func (f *feature) isCalled(id, dir string) bool {
	ref, err := parseReference(id, dir)
	return err == nil && f.hasName(ref.name)
}

func (f *feature) hasName(name string) bool {
	return name == f.name || f.artifact != nil && path.Dir(name) == path.Dir(f.name) && slices.Contains(f.LegacyIDs, path.Base(name))
}

func errCircle(features []*feature) error {
	var ids []string
	for _, f := range features {
		ids = append(ids, f.ID)
	}
	return fmt.Errorf("some Features wait for each other in a circle, through dependsOn or installsAfter: look at %s", strings.Join(ids, ", "))
}
