package workspace

import (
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
	"paddock/internal/place/clone"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/cgroup"
)

// Work is what one repository or linked worktree has that the Git host may lack.
// The workspace itself can make it say anything.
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

// A Survey is the unpushed work of a workspace.
type Survey struct {
	Work []Work
	// Unreadable names what could not be judged, and so may be work too.
	Unreadable []string
}

// A surveyRequest goes to the box that looks.
type surveyRequest struct {
	Folders []string `json:"folders"`
	// Hosted are the objects that the refs of the Git host name.
	Hosted []string `json:"hosted"`
}

// Survey looks for unpushed work under /workspace, whether the workspace runs or not.
func (m *Manager) Survey(ctx context.Context, w *Workspace) (Survey, error) {
	return m.survey(ctx, w, nil)
}

// SurveyAll also looks in the home folders and /tmp, which are often large.
func (m *Manager) SurveyAll(ctx context.Context, w *Workspace) (Survey, error) {
	changes, readable := m.Engine.Targets.ChangesOf(w.node)
	if !readable {
		found, err := m.survey(ctx, w, nil)
		found.Unreadable = append(found.Unreadable, "the container's own files, outside "+filesPath)
		return found, err
	}
	var homes []driver.Mount
	for _, home := range []string{"/home", "/root", "/tmp"} {
		if info, err := os.Lstat(filepath.Join(changes, home)); err == nil && info.IsDir() {
			homes = append(homes, driver.Mount{Source: filepath.Join(changes, home), Target: home, ReadOnly: true})
		}
	}
	return m.survey(ctx, w, homes)
}

// survey runs the finder in a box that can only read, and that has the
// workspace's own boundary, since Git obeys the repositories' settings.
func (m *Manager) survey(ctx context.Context, w *Workspace, mounts []driver.Mount) (Survey, error) {
	const patience, largest = time.Minute, 32 << 20
	self, err := os.Executable()
	if err != nil {
		return Survey{}, err
	}
	mounts = append(mounts, driver.Mount{Source: w.path(filesName), Target: filesPath, ReadOnly: true})
	request := surveyRequest{Hosted: m.hosted(ctx, w.ProjectName)}
	env := surveyEnv()
	for _, mount := range mounts {
		request.Folders = append(request.Folders, mount.Target)
		if mount.Target == "/tmp" {
			env = append(env, "TMPDIR=/var/tmp") // the finder needs one that it can write
		}
	}
	input, err := json.Marshal(request)
	if err != nil {
		return Survey{}, err
	}
	const program = programsPath + "/dim"
	out := &capped.Head{Limit: largest}
	helper := box.Helper{
		Mounts: append(mounts, driver.Mount{Source: self, Target: program, ReadOnly: true}),
		Argv:   []string{program, "workspace", "survey"}, Env: env, In: strings.NewReader(string(input)), Out: out,
		Limits: w.Limits.InForce,
	}
	if w.target().Traits().MapsIDs {
		helper.User, helper.Limits = UserName, cgroup.Enforceable(DefaultLimits())
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := m.Engine.Launcher.RunHelper(ctx, w.node, helper); err != nil {
		return Survey{}, err
	}
	if len(out.Data) == largest {
		return Survey{}, errors.New("there is too much to list")
	}
	var found Survey
	err = json.Unmarshal(out.Data, &found)
	return found, err
}

// hosted asks once for each project. Without an answer, more counts as unpushed.
func (m *Manager) hosted(ctx context.Context, project string) []string {
	ask := sync.OnceValue(func() []string {
		objects, _ := m.Controller.Hosted(ctx, project)
		return objects
	})
	once, _ := m.hostedByProject.LoadOrStore(project, ask)
	return once.(func() []string)()
}

func surveyEnv() []string {
	settings := [][2]string{
		{"safe.directory", "*"}, {"core.fsmonitor", "false"},
		// Git LFS stores each file that it looks at, and the host may lack it.
		{"lfs.storage", "/tmp/lfs"}, {"filter.lfs.required", "false"},
	}
	env := []string{"GIT_OPTIONAL_LOCKS=0", fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))}
	for i, setting := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return env
}

// AnswerSurvey is the part of a survey that runs in its box.
func AnswerSurvey(ctx context.Context, in io.Reader, out io.Writer) error {
	var request surveyRequest
	if err := json.NewDecoder(in).Decode(&request); err != nil {
		return fmt.Errorf("read what to survey: %w", err)
	}
	found, err := clone.FindWork(ctx, request.Folders, request.Hosted)
	if err != nil {
		return err
	}
	answer := Survey{Unreadable: found.Unreadable}
	for _, h := range found.Repositories {
		answer.Work = append(answer.Work, Work{
			Path: h.Path, Branch: h.Branch, Commits: len(h.Commits), Files: len(h.Files), Stashes: len(h.Stashes), Refs: h.Refs,
			Details: slices.Concat(firstFew(h.Commits), firstFew(h.Files), firstFew(h.Stashes)),
		})
	}
	return json.NewEncoder(out).Encode(answer)
}

func firstFew(lines []string) []string {
	const most = 10
	return lines[:min(len(lines), most)]
}
