package box

import (
	"slices"

	"paddock/internal/sys/state"
)

// StartsIn is the folder of the box in which commands start.
func (p *Plan) StartsIn() string { return p.workdir }

// WritesInPlace reports whether a checked plan's box could change the project's
// own files, or those of a worktree that the caller is in but did not ask for.
func (p *Plan) WritesInPlace() bool {
	return slices.ContainsFunc(p.sources, func(s source) bool {
		switch {
		case s.ReadOnly || s.makesPlace() || s.origin.Space != "":
			return false
		case s.bound:
			return p.Options.On == ""
		}
		return state.Within(s.origin.Path, p.Base) || state.Within(p.Base, s.origin.Path)
	})
}

// ImageUsesVariables reports whether making the image reads variables of the host.
func (p *Plan) ImageUsesVariables() bool { return len(p.image.variables) > 0 }
