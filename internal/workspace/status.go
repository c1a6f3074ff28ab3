package workspace

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"paddock/internal/box"
	"paddock/internal/capped"
	"paddock/internal/cgroup"
	"paddock/internal/driver"
	"paddock/internal/state"
)

// A Status is a workspace as it is now.
type Status struct {
	Record
	ProjectPath   string `json:"projectPath"`
	ContainerName string `json:"containerName"`
	KVM           bool   `json:"kvm"`
	GitBaseURL    string `json:"gitBaseUrl"`
	// The limits in force. An empty one is a default that this machine cannot enforce.
	CPUCount  string `json:"cpuCount"`
	Memory    string `json:"memory"`
	PidsLimit string `json:"pidsLimit"`
}

// Status corrects the stored phase for a reboot or a killed command.
func (m *Manager) Status(w *Workspace) Status {
	if w.Phase == Creating || w.Phase == SettingUp || w.Phase == Stopped {
		lock, err := m.Boxes.Nodes.TryLock(w.node)
		if errors.Is(err, state.ErrLocked) {
			return w.status()
		} else if err == nil {
			defer lock.Unlock()
			w = load(lock.Node)
		}
	}
	s := w.status()
	switch {
	case s.Phase == Failed:
	case s.Phase == Creating:
		s.Phase, s.Error = Failed, "its creation was interrupted: run `dim workspace create` again"
	case !m.running(w):
		s.Phase, s.Error = Stopped, ""
	case s.Phase == SettingUp || s.Phase == Stopped:
		s.Phase, s.Error = SetupError, "setup was interrupted"
	}
	return s
}

func (w *Workspace) status() Status {
	limits := w.Limits.InForce.Spell()
	return Status{
		Record: w.Record, ProjectPath: projectPath, ContainerName: w.node.Instance, GitBaseURL: w.gitBaseURL(),
		CPUCount: limits.CPUs, Memory: limits.Memory, PidsLimit: limits.Pids,
	}
}

// Work is what one repository under /workspace has that the Git host may lack.
// The workspace itself can make it say anything.
type Work struct {
	Path    string `json:"path"`
	Branch  string `json:"branch"`
	Commits int    `json:"commits"` // on no remote branch
	Files   int    `json:"files"`   // changed or untracked
	Stashes int    `json:"stashes"`
	// Details name the first of the commits and files.
	Details []string `json:"details,omitempty"`
}

// IsRoot reports whether this is the project's own checkout.
func (w Work) IsRoot() bool { return w.Path == projectPath }

// Summary is empty if everything is pushed.
func Summary(all ...Work) string {
	var counts [3]int
	for _, w := range all {
		counts[0], counts[1], counts[2] = counts[0]+w.Commits, counts[1]+w.Files, counts[2]+w.Stashes
	}
	var parts []string
	for i, nouns := range [][2]string{{"commit", "commits"}, {"file", "files"}, {"stash", "stashes"}} {
		if counts[i] > 0 {
			parts = append(parts, fmt.Sprint(counts[i], " ", nouns[min(counts[i], 2)-1]))
		}
	}
	return strings.Join(parts, ", ")
}

// surveyScript prints a line for each commit, file and stash of a repository,
// then one for the repository. A letter starts each.
const surveyScript = `find /workspace -maxdepth 4 -name node_modules -prune -o -name .git -print -prune | sort | while IFS= read -r dir; do
	cd "${dir%/.git}" || exit
	files=$(git status --porcelain 2>/dev/null) || { printf 'unreadable\t%s\n' "$PWD"; continue; }
	git log --oneline --no-decorate --ignore-missing --branches HEAD --not --remotes 2>/dev/null | sed 's/^/c/'
	[ -z "$files" ] || printf '%s\n' "$files" | sed 's/^/f/'
	git stash list 2>/dev/null | sed 's/^/s/'
	printf 'r%s\t%s\n' "$(git symbolic-ref -q --short HEAD)" "$PWD"
done`

func surveyEnv() []string {
	settings := [][2]string{
		{"safe.directory", "*"}, {"core.fsmonitor", "false"}, {"status.showUntrackedFiles", "normal"},
		// Git LFS stores each file that it looks at, and the host may lack it.
		{"lfs.storage", "/tmp/lfs"}, {"filter.lfs.required", "false"},
	}
	env := []string{"GIT_OPTIONAL_LOCKS=0", fmt.Sprint("GIT_CONFIG_COUNT=", len(settings))}
	for i, setting := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting[1]))
	}
	return env
}

// Survey looks for unpushed work, whether the workspace runs or not. Git obeys
// the repositories' own settings, so it runs in a box that can only read them.
func (m *Manager) Survey(ctx context.Context, w *Workspace) ([]Work, error) {
	const patience, largest, mostDetails = time.Minute, 32 << 20, 10
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	out := &capped.Head{Limit: largest}
	err := m.Boxes.RunErrand(ctx, w.node, box.Errand{
		Mounts: []driver.Mount{{Source: w.path(filesName), Target: filesPath, ReadOnly: true}}, User: UserName, Out: out,
		Argv: []string{"sh", "-c", surveyScript}, Limits: cgroup.Enforceable(DefaultLimits()),
		Env: surveyEnv(),
	})
	var all []Work
	var work Work
	for line := range strings.Lines(string(out.Data)) {
		kind, text := line[0], strings.TrimSuffix(line[1:], "\n")
		if counter := map[byte]*int{'c': &work.Commits, 'f': &work.Files, 's': &work.Stashes}[kind]; counter != nil {
			if *counter++; *counter <= mostDetails {
				work.Details = append(work.Details, text)
			}
		} else if work.Branch, work.Path, _ = strings.Cut(text, "\t"); kind == 'r' {
			all, work = append(all, work), Work{}
		} else {
			err = errors.Join(err, errors.New("Git cannot read "+strconv.Quote(work.Path)))
		}
	}
	if len(out.Data) == largest {
		err = errors.Join(err, errors.New("there is too much to list"))
	}
	return all, err
}
