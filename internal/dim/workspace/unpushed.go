package workspace

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"paddock/internal/driver"
	"paddock/internal/place"
	"paddock/internal/place/clone"
	"paddock/internal/sys/cgroup"
)

// IsRoot reports whether a repository is the project's own checkout.
func IsRoot(repository place.Unpushed) bool { return repository.Path == ProjectPath }

// Summary is empty if everything is pushed.
func Summary(all ...place.Unpushed) string {
	var commits, files, stashes int
	for _, w := range all {
		commits += w.Commits
		files += w.Files
		stashes += w.Stashes
	}
	var parts []string
	count := func(n int, one, several string) {
		if n == 1 {
			parts = append(parts, "1 "+one)
		} else if n > 1 {
			parts = append(parts, fmt.Sprint(n, " ", several))
		}
	}
	count(commits, "commit", "commits")
	count(files, "file", "files")
	count(stashes, "stash", "stashes")
	// A tag may name a file that no commit has.
	if len(parts) == 0 && slices.ContainsFunc(all, func(w place.Unpushed) bool { return len(w.Refs) > 0 }) {
		return "tagged objects"
	}
	return strings.Join(parts, ", ")
}

// Clone returns a workspace's place, whether the workspace runs or not.
func (m *Manager) Clone(w *Workspace) *clone.Clone {
	c := m.Engine.Launcher.CloneOf(w.node, filesName)
	c.Hosted = func(ctx context.Context) []string { return m.hosted(ctx, w.ProjectName) }
	c.Searcher = w.searcher
	return c
}

// searcher runs dim itself, as well confined as the workspace.
func (w *Workspace) searcher() (clone.Utility, error) {
	const program = programsPath + "/dim"
	self, err := os.Executable()
	utility := clone.Utility{
		Mounts: []driver.Mount{{Source: self, Target: program, ReadOnly: true}},
		Argv:   []string{program, "workspace", "find-unpushed"}, Limits: w.Limits.InForce,
	}
	if w.target().Traits().MapsIDs {
		utility.User, utility.Limits = UserName, cgroup.Enforceable(DefaultLimits())
	}
	return utility, err
}

// hosted lists the objects that the Git host's refs name, and asks only once for each
// project. Without an answer, more counts as unpushed.
func (m *Manager) hosted(ctx context.Context, project string) []string {
	ask := sync.OnceValue(func() []string {
		objects, _ := m.Controller.Hosted(ctx, project)
		return objects
	})
	once, _ := m.hostedByProject.LoadOrStore(project, ask)
	return once.(func() []string)()
}
