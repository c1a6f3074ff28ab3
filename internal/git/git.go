// Package git is the one place that runs the git program.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A Repo says where and how git runs. The user's own configuration and
// credentials apply, unless Config or Env override them.
type Repo struct {
	Dir    string   // working directory; empty means the current one
	Config []string // key=value pairs
	Env    []string // NAME=value pairs
}

// WithEnv returns a copy of r with further variables.
func (r Repo) WithEnv(env ...string) Repo {
	r.Env = slices.Concat(r.Env, env)
	return r
}

// WithConfig returns a copy of r with further settings.
func (r Repo) WithConfig(config ...string) Repo {
	r.Config = slices.Concat(r.Config, config)
	return r
}

// Command prepares git for a caller that needs its streams.
func (r Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	var options []string
	for _, setting := range r.Config {
		options = append(options, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), redirectsGit), r.Env...)
	return cmd
}

// redirectsGit spots the variables that a surrounding hook or alias sets, and
// that would aim git at another repository than Dir's.
func redirectsGit(variable string) bool {
	switch name, _, _ := strings.Cut(variable, "="); name {
	case "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_PREFIX",
		"GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH":
		return true
	}
	return false
}

// Output runs git on stdin, which may be nil, and returns its stdout whole.
func (r Repo) Output(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := r.Command(ctx, args...)
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	stdout, err := cmd.Output()
	var exit *exec.ExitError
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("git is not on PATH: install it and try again")
	case errors.As(err, &exit):
		return stdout, &Error{Verb: args[0], Status: exit.ExitCode(), Stderr: strings.TrimSpace(stderr.String())}
	}
	return stdout, err
}

// Run runs git and returns its stdout without the final newline.
func (r Repo) Run(ctx context.Context, args ...string) (string, error) {
	stdout, err := r.Output(ctx, nil, args...)
	return strings.TrimSuffix(string(stdout), "\n"), err
}

// An Error is a run of git that failed. It leaves out the arguments, which may
// hold credentials.
type Error struct {
	Verb   string
	Status int
	Stderr string
	Shown  bool // the user has seen Stderr already
}

func (e *Error) Error() string {
	if e.Stderr == "" || e.Shown {
		return fmt.Sprintf("git %s exited with status %d", e.Verb, e.Status)
	}
	return fmt.Sprintf("git %s: %s", e.Verb, e.Stderr)
}

// ExitedWith reports whether err is git exiting with the given status.
func ExitedWith(err error, status int) bool {
	var failure *Error
	return errors.As(err, &failure) && failure.Status == status
}

// Said reports whether err is git failing with the given text on stderr.
func Said(err error, text string) bool {
	var failure *Error
	return errors.As(err, &failure) && strings.Contains(failure.Stderr, text)
}
