package box

import (
	"fmt"
	"slices"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/net/policy"
	"paddock/internal/place/privategit"
	"paddock/internal/sys/state"
)

// beginWrites records what a box that is about to start can write.
func (t *Trust) beginWrites(p *plan.Plan, box node.Node, requests []privategit.Request) error {
	period := trust.WritePeriod{Writer: "the box " + box.ID, Egress: []policy.Rules{p.Access().Egress}}
	var recipeFiles []string
	for _, request := range requests {
		if !request.ReadOnly {
			period.Folders = append(period.Folders, request.Source)
			recipeFiles = append(recipeFiles, recipe.FilesIn(request.Source)...)
		}
	}
	if len(period.Folders) == 0 {
		return nil
	}
	return t.store.Begin(box.Folder, period, recipeFiles...)
}

// beginLanding makes what a landing changes count as written by the boxes that
// worked on the place. The caller must call end after it.
func (t *Trust) beginLanding(place node.Node) (end func(), err error) {
	// The whole machine, as the branch may be checked out anywhere.
	return t.passOn(place, trust.WritePeriod{Writer: "the work landed from " + place.ID, Folders: []string{"/"}, Reviewed: true})
}

// beginFork is beginLanding for the files that a fork of the place gets.
func (t *Trust) beginFork(place node.Node, folder string) (end func(), err error) {
	return t.passOn(place, trust.WritePeriod{Writer: "a box on " + place.ID, Folders: []string{folder}})
}

// passOn begins a write period in the name of the boxes that could write a place, if
// there were any. The caller holds the place's lock.
func (t *Trust) passOn(place node.Node, period trust.WritePeriod) (end func(), err error) {
	files, err := state.RealPath(placePath(place))
	if err != nil {
		return nil, err
	}
	for _, earlier := range t.store.PeriodsSince(place.Created.UnixNano()) {
		if slices.ContainsFunc(earlier.Folders, func(folder string) bool { return state.Within(folder, files) }) {
			period.AddEgress(earlier.Egress)
		}
	}
	if len(period.Egress) == 0 {
		return func() {}, nil
	}
	return func() { t.endWrites(place) }, t.store.Begin(place.Folder, period)
}

// endWrites only warns of a failure: the period then stays open, which is the safe side.
func (t *Trust) endWrites(n node.Node) {
	if err := t.store.End(n.Folder); err != nil {
		t.note(fmt.Sprintf("warning: cannot record that %s writes no more: %v", n.ID, err))
	}
}
