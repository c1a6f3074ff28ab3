package workspace

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"paddock/internal/box"
	"paddock/internal/driver"
	"paddock/internal/place"
	"paddock/internal/place/finder"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/filetree"
)

// Work is what one repository or linked worktree has that the Git host may lack.
// It is made from what the workspace wrote, so its text is not safe to print.
type Work struct {
	Path    string `json:"path"`
	Branch  string `json:"branch"`
	Commits int    `json:"commits"` // under any ref, and on no remote
	Files   int    `json:"files"`   // changed or untracked
	Stashes int    `json:"stashes"`
	// Refs says what leads to the commits and stashes.
	Refs []string `json:"refs,omitempty"`
	// Details name the first of the commits, files and stashes.
	Details []string `json:"details,omitempty"`
}

// IsRoot reports whether this is the project's own checkout.
func (w Work) IsRoot() bool { return w.Path == projectPath }

// Summary is empty if everything is pushed.
func Summary(all ...Work) string {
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
	if len(parts) == 0 && slices.ContainsFunc(all, func(w Work) bool { return len(w.Refs) > 0 }) {
		return "tagged objects"
	}
	return strings.Join(parts, ", ")
}

// Unpushed is the work of a whole workspace.
type Unpushed struct {
	Work []Work
	// Unreadable names what could not be judged, and so may be work too.
	Unreadable []string
}

// searchTimeout ends a search that the workspace's files hold up.
const searchTimeout = time.Minute

// A searchRequest is the input of the box that searches.
type searchRequest struct {
	Folders []string `json:"folders"`
	// Hosted are the objects that the refs of the Git host name.
	Hosted []string `json:"hosted"`
}

// GlanceAtUnpushed searches /workspace for a listing, whether the workspace runs or
// not. It starts no box and changes no file.
func (m *Manager) GlanceAtUnpushed(ctx context.Context, w *Workspace) (Unpushed, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	// The files have the same path from here as from the workspace's root.
	found, err := finder.GlanceAtWorkspace(ctx, w.path(), []string{filesPath}, m.hosted(ctx, w.ProjectName))
	return summarize(found), err
}

// FindUnpushed is the search before a removal. It includes the home folders and /tmp,
// and lets Git obey the repositories' settings, and therefore takes a box.
func (m *Manager) FindUnpushed(ctx context.Context, w *Workspace) (Unpushed, error) {
	mounts := []driver.Mount{{Source: w.path(filesName), Target: filesPath, ReadOnly: true}}
	changes, readable := m.Engine.Targets.ChangesOf(w.node)
	if !readable {
		found, err := m.searchInBox(ctx, w, mounts)
		found.Unreadable = append(found.Unreadable, "the container's own files, outside "+filesPath)
		return found, err
	}
	for _, home := range []string{"/home", "/root", "/tmp"} {
		if source := filepath.Join(changes, home); filetree.IsRealDir(source) {
			mounts = append(mounts, driver.Mount{Source: source, Target: home, ReadOnly: true})
		}
	}
	return m.searchInBox(ctx, w, mounts)
}

// searchInBox runs AnswerSearch in a box that can only read the mounts, and that is
// as well confined as the workspace itself.
func (m *Manager) searchInBox(ctx context.Context, w *Workspace, mounts []driver.Mount) (Unpushed, error) {
	const largest = 32 << 20
	self, err := os.Executable()
	if err != nil {
		return Unpushed{}, err
	}
	request := searchRequest{Hosted: m.hosted(ctx, w.ProjectName)}
	var env []string
	for _, mount := range mounts {
		request.Folders = append(request.Folders, mount.Target)
		if mount.Target == "/tmp" {
			env = append(env, "TMPDIR=/var/tmp") // the finder needs one that it can write
		}
	}
	input, err := json.Marshal(request)
	if err != nil {
		return Unpushed{}, err
	}
	const program = programsPath + "/dim"
	out := &capped.Head{Limit: largest}
	helper := box.Helper{
		Mounts: append(mounts, driver.Mount{Source: self, Target: program, ReadOnly: true}),
		Argv:   []string{program, "workspace", "find-unpushed"}, Env: env, In: bytes.NewReader(input), Out: out,
		Limits: w.Limits.InForce,
	}
	if w.target().Traits().MapsIDs {
		helper.User, helper.Limits = UserName, cgroup.Enforceable(DefaultLimits())
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	if err := m.Engine.Launcher.RunHelper(ctx, w.node, helper); err != nil {
		return Unpushed{}, err
	}
	if len(out.Data) == largest {
		return Unpushed{}, errors.New("there is too much to list")
	}
	var found Unpushed
	err = json.Unmarshal(out.Data, &found)
	return found, err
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

// AnswerSearch is the part of FindUnpushed that runs in the box.
func AnswerSearch(ctx context.Context, in io.Reader, out io.Writer) error {
	var request searchRequest
	if err := json.NewDecoder(in).Decode(&request); err != nil {
		return fmt.Errorf("read what to search: %w", err)
	}
	found, err := finder.InWorkspace(ctx, request.Folders, request.Hosted)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(summarize(found))
}

func summarize(found place.Findings) Unpushed {
	all := Unpushed{Unreadable: found.Unreadable}
	for _, r := range found.Repositories {
		all.Work = append(all.Work, Work{
			Path: r.Path, Branch: r.Branch, Commits: len(r.Commits), Files: len(r.Files), Stashes: len(r.Stashes), Refs: r.Refs,
			Details: slices.Concat(firstFew(r.Commits), firstFew(r.Files), firstFew(r.Stashes)),
		})
	}
	return all
}

func firstFew(lines []string) []string {
	const most = 10
	return lines[:min(len(lines), most)]
}
