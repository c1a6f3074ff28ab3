// Package workflow is what the controller and the interpreter in a run's box both
// know: where workflows are kept, what a run is about, and how it went.
package workflow

import (
	"context"
	"path"
	"slices"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
)

// The events that start a run.
const (
	Push        = "push"
	PullRequest = "pull_request"
)

const giteaDir = ".gitea/workflows"

// Dirs are where workflows are looked for. The first that has any counts.
func Dirs() []string { return []string{giteaDir, ".github/workflows"} }

// A Trigger is what a run is about.
type Trigger struct {
	forge.Repo
	Event  string `json:"event"`
	Ref    string `json:"ref"`
	Commit string `json:"commit"`
	Before string `json:"before,omitempty"` // where a push found the ref
	Actor  string `json:"actor"`
	Review int    `json:"review,omitempty"`
	Title  string `json:"title,omitempty"`
	Into   string `json:"into,omitempty"`
	// Target is the commit of Into whose workflows a review's run follows.
	Target string `json:"target,omitempty"`
	// Tree is what a review's run checks, and all that its verdict is about: the merge of Commit into Target.
	Tree string `json:"tree,omitempty"`
	// Unmerged is set if they cannot be merged. Tree is then that of Commit.
	Unmerged bool `json:"unmerged,omitempty"`
	// Redefines is set if a review's branch changes the workflows or their local actions.
	Redefines bool `json:"changesWorkflows,omitempty"`
}

// Definition is the commit that the workflows and local actions come from.
func (t Trigger) Definition() string {
	if t.Event == PullRequest {
		return t.Target
	}
	return t.Commit
}

// A Request is all that the interpreter is told.
type Request struct {
	Trigger
	// Checkout is the commit that the jobs get: Commit, or its merge into Target.
	Checkout      string            `json:"checkout"`
	Number        int               `json:"number"`
	DefaultBranch string            `json:"defaultBranch"`
	Repositories  string            `json:"repositories"` // the folder of the project's bare repositories
	Scratch       string            `json:"scratch"`
	Secrets       map[string]string `json:"secrets"`
	Warm          *Warm             `json:"warm,omitempty"`
}

// Warm says where a run's box has the files that the project's setup left in its tree.
type Warm struct {
	Alias   string `json:"alias"`   // of the repository that the setup ran in
	Harvest string `json:"harvest"` // for warmtree.Open
	// Folder is where the setup had its checkout. Each job works there, as the files may hold that path.
	Folder string `json:"folder"`
}

// A Status is where a run or a job stands.
type Status string

const (
	Queued    Status = "queued"
	Running   Status = "running"
	Passed    Status = "passed"
	Failed    Status = "failed"
	Skipped   Status = "skipped"
	Cancelled Status = "cancelled"
)

// Ended reports whether the status is final.
func (s Status) Ended() bool { return s != Queued && s != Running }

// OK reports whether nothing has gone wrong. That alone does not open the gate.
func (s Status) OK() bool { return s == Passed || s == Skipped }

// A Job is the result of one job, or of a workflow that could not start.
type Job struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail,omitempty"`
}

// A Report is the outcome of a Request.
type Report struct {
	Jobs []Job `json:"jobs"`
	// Reads are the paths of the target that the outcome depends on.
	Reads []string `json:"reads,omitempty"`
	// Exempt says why a review needs no job to run, if it needs none.
	Exempt string `json:"exempt,omitempty"`
}

// Find lists the workflow files of a commit.
func Find(ctx context.Context, repo git.Repo, commit string) ([]string, error) {
	listing, err := repo.Run(ctx, append([]string{"ls-tree", "-r", "-z", "--name-only", commit, "--"}, Dirs()...)...)
	for _, dir := range Dirs() {
		names := slices.DeleteFunc(strings.Split(listing, "\x00"), func(name string) bool {
			// Gitea looks into subfolders, and GitHub does not.
			inside := path.Dir(name) == dir || dir == giteaDir && strings.HasPrefix(name, dir+"/")
			// A link in the folder's place is listed, so that it is reported.
			return name != dir && (!inside || path.Ext(name) != ".yml" && path.Ext(name) != ".yaml")
		})
		if len(names) > 0 {
			return names, err
		}
	}
	return nil, err
}

// Redefines reports whether head, since it left target, changes the workflows or
// the top-level folders of their local actions. It only searches the files, as it
// runs in the controller, so the gate does not rest on it. In doubt it says yes.
func Redefines(ctx context.Context, repo git.Repo, target, head string) bool {
	if target == "" {
		return true
	}
	uses, err := repo.Run(ctx, append([]string{"grep", "-hoIE", `uses: *["']?\./[[:alnum:]_.-]*`, target, "--"}, Dirs()...)...)
	if err != nil && !git.ExitedWith(err, 1) {
		return true
	}
	paths := Dirs()
	for line := range strings.Lines(uses) {
		_, folder, _ := strings.Cut(strings.TrimSpace(line), "./")
		paths = append(paths, path.Clean(folder))
	}
	_, err = repo.Run(ctx, append([]string{"diff", "--quiet", target + "..." + head, "--"}, paths...)...)
	return err != nil
}
