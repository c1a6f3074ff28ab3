package node

import (
	"cmp"
	"path/filepath"

	"paddock/internal/sys/state"
)

// convertFromDabs06 gives a record without a version, which dabs 0.6 wrote, the
// meaning of a current one. It writes nothing: the result is stored when a
// command next saves the node.
func (r *Record) convertFromDabs06(folder string) {
	r.Version = state.CurrentVersion
	r.AlwaysReady = true
	switch {
	case r.Kind == Workdir:
		// That release recorded the folder which a workdir was started from.
		r.External = true
	case r.Kind == Worktree && r.Worktree != nil:
		// It cut each worktree inside its node, and recorded the user's own in the same form.
		r.Dir = cmp.Or(r.Dir, filepath.Join(folder, string(Held), "worktree"))
		r.External = !state.Within(state.ResolveParents(r.Dir), folder)
	}
}
