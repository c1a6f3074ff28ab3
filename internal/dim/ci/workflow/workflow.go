// Package workflow interprets workflows with nektos/act. It runs only inside a
// run's box: even parsing a pushed file is kept away from the controller.
package workflow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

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
	// Redefines is set if a review's branch changes the workflows or their local actions.
	Redefines bool `json:"changesWorkflows,omitempty"`
}

// definition is the commit that the workflows and local actions come from.
func (t Trigger) definition() string {
	if t.Event == PullRequest {
		return t.Target
	}
	return t.Commit
}

// An Order is all that the interpreter is told.
type Order struct {
	Trigger
	Number        int               `json:"number"`
	DefaultBranch string            `json:"defaultBranch"`
	Repositories  string            `json:"repositories"` // the folder of the project's bare repositories
	Scratch       string            `json:"scratch"`
	Secrets       map[string]string `json:"secrets"`
}

// A Status is where a run or a job stands.
type Status string

// The statuses.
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

// A Report is the outcome of an Order.
type Report struct {
	Jobs []Job `json:"jobs"`
	// Reads are the paths of the target that the outcome depends on.
	Reads []string `json:"reads,omitempty"`
	// Exempt says why a review needs no job to run, if it needs none.
	Exempt string `json:"exempt,omitempty"`
}

type interpreter struct {
	Order
	Report
	source  git.Repo
	actions *actions
	head    *commit

	logMu sync.Mutex
	log   io.Writer
}

// Interpret carries out an order. It takes over the process's environment and
// standard logger, so it must be all that the process does.
func Interpret(ctx context.Context, order Order, log io.Writer) (Report, error) {
	// Steps run as the same user, and must not reach our memory or the report's descriptor.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return Report{}, err
	}
	logrus.SetOutput(log)
	logrus.SetLevel(logrus.WarnLevel)
	in := &interpreter{Order: order, log: log, Report: Report{Jobs: []Job{}}}
	if _, missing := exec.LookPath("git"); missing != nil {
		in.record(Job{"set-up", Failed, "the image has no git, which a run needs: add it to the workspace image"})
		return in.Report, nil
	}
	in.source = bare(in.repository(order.Alias))
	in.actions = &actions{interpreter: in}
	if order.Event == PullRequest {
		in.Reads = Dirs()
		// Once merged, a broken workflow would block every later review.
		if _, err := in.load(ctx, order.Commit, " on "+forge.Short(order.Ref)); err != nil {
			return in.Report, err
		}
	}
	if order.definition() == "" {
		in.Exempt = in.Into + " has no workflows"
		return in.Report, nil
	}
	files, err := in.load(ctx, order.definition(), "")
	if err == nil {
		// Act names the tool cache to steps, and does not make it.
		err = errors.Join(in.readHead(ctx), os.MkdirAll(path.Join(in.Scratch, "tool_cache"), 0o755))
	}
	if err != nil {
		return in.Report, err
	}
	err = in.runFiles(ctx, files)
	return in.Report, err
}

// runFiles runs the workflows that the trigger starts.
func (in *interpreter) runFiles(ctx context.Context, files []*file) error {
	started, leftOutByPaths := false, false
	for _, f := range files {
		candidates := in.eventsFor(f)
		events, err := in.passingPaths(ctx, f, candidates)
		if err != nil {
			return err
		}
		if len(events) > 0 {
			started = true
			in.runFile(ctx, f, events)
		} else if len(candidates) > 0 {
			leftOutByPaths = true
		}
	}
	switch {
	case started || in.Event != PullRequest:
	case len(files) == 0:
		in.Exempt = in.Into + " has no workflows"
	case leftOutByPaths:
		in.Exempt = "the workflows' paths leave out this change"
	}
	return nil
}

func (in *interpreter) repository(alias string) string {
	return path.Join(in.Repositories, alias+".git")
}

func bare(dir string) git.Repo { return git.User("").WithEnv("GIT_DIR=" + dir) }

func (in *interpreter) printf(format string, args ...any) {
	in.logMu.Lock()
	defer in.logMu.Unlock()
	fmt.Fprintf(in.log, format+"\n", args...)
}

func (in *interpreter) record(job Job) {
	in.Jobs = append(in.Jobs, job)
	in.printf("== %s: %s", job.Name, strings.TrimSuffix(string(job.Status)+": "+job.Detail, ": "))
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

// load returns a commit's valid workflows, and records the others as failures.
func (in *interpreter) load(ctx context.Context, commit, where string) ([]*file, error) {
	names, err := Find(ctx, in.source, commit)
	if err != nil {
		return nil, err
	}
	var files []*file
	for _, name := range names {
		text, err := in.source.Output(ctx, nil, "cat-file", "blob", commit+":"+name)
		if err != nil {
			return nil, err
		}
		if f, err := parse(name, text); err != nil {
			in.record(Job{path.Base(name) + where, Failed, err.Error()})
		} else {
			files = append(files, f)
		}
	}
	return files, nil
}

// borrow makes gitDir a repository that reads the objects of source.
func borrow(gitDir, source string, files map[string]string) error {
	files["objects/info/alternates"] = path.Join(source, "objects") + "\n"
	files["HEAD"] = "ref: refs/heads/unborn\n"
	err := os.MkdirAll(path.Join(gitDir, "refs", "heads"), 0o755)
	for name, text := range files {
		name = path.Join(gitDir, name)
		err = errors.Join(err, os.MkdirAll(path.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644))
	}
	return err
}
