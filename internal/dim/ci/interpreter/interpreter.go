// Package interpreter runs workflows with nektos/act. Only the helper program links
// it, and it runs only inside a run's box: even parsing a pushed file is kept
// away from the controller.
package interpreter

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync"

	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge"
	"paddock/internal/git"
)

type interpreter struct {
	workflow.Request
	workflow.Report
	source  git.Repo
	actions *actions
	head    *commit

	logMu sync.Mutex
	log   io.Writer
}

// Run carries out a request. It takes over the process's environment and
// standard logger, so it must be all that the process does.
func Run(ctx context.Context, request workflow.Request, log io.Writer) (workflow.Report, error) {
	// Steps run as the same user, and must not reach our memory or the report's descriptor.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return workflow.Report{}, err
	}
	logrus.SetOutput(log)
	logrus.SetLevel(logrus.WarnLevel)
	in := &interpreter{Request: request, log: log, Report: workflow.Report{Jobs: []workflow.Job{}}}
	if _, missing := exec.LookPath("git"); missing != nil {
		in.record(workflow.Job{Name: "set-up", Status: workflow.Failed, Detail: "the image has no git, which a run needs: add it to the workspace image"})
		return in.Report, nil
	}
	in.source = bare(in.repository(request.Alias))
	in.actions = &actions{interpreter: in}
	if request.Event == workflow.PullRequest {
		in.Reads = workflow.Dirs()
		if request.Checkout != request.Commit {
			in.printf("dim: checking the merge of %s into %s at %s", forge.Abbrev(request.Commit), in.Into, forge.Abbrev(request.Target))
		}
		// Once merged, a broken workflow would block every later review.
		if _, err := in.load(ctx, request.Checkout, " on "+forge.Short(request.Ref)); err != nil {
			return in.Report, err
		}
	}
	if request.Definition() == "" {
		in.Exempt = in.Into + " has no workflows"
		return in.Report, nil
	}
	files, err := in.load(ctx, request.Definition(), "")
	if err != nil {
		return in.Report, err
	}
	if err := in.readHead(ctx); err != nil {
		return in.Report, err
	}
	// Act gives steps the path of the tool cache, but does not make it.
	if err := os.MkdirAll(path.Join(in.Scratch, "tool_cache"), 0o755); err != nil {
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
	case started || in.Event != workflow.PullRequest:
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

func (in *interpreter) record(job workflow.Job) {
	in.Jobs = append(in.Jobs, job)
	in.printf("== %s: %s", job.Name, strings.TrimSuffix(string(job.Status)+": "+job.Detail, ": "))
}

// load returns a commit's valid workflows, and records the others as failures.
func (in *interpreter) load(ctx context.Context, commit, where string) ([]*file, error) {
	names, err := workflow.Find(ctx, in.source, commit)
	if err != nil {
		return nil, err
	}
	var files []*file
	for _, name := range names {
		text, err := in.source.Blob(ctx, commit+":"+name)
		if err != nil {
			return nil, err
		}
		if f, err := parse(name, text); err != nil {
			in.record(workflow.Job{Name: path.Base(name) + where, Status: workflow.Failed, Detail: err.Error()})
		} else {
			files = append(files, f)
		}
	}
	return files, nil
}

// initWithAlternate makes gitDir a repository that reads the objects of source.
func initWithAlternate(gitDir, source string, files map[string]string) error {
	files["objects/info/alternates"] = path.Join(source, "objects") + "\n"
	files["HEAD"] = "ref: refs/heads/unborn\n"
	for name, text := range files {
		name = path.Join(gitDir, name)
		if err := os.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return os.MkdirAll(path.Join(gitDir, "refs", "heads"), 0o755)
}
