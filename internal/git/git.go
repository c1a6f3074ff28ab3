// Package git is the only way that Paddock runs the git program. Each run has a
// profile, which says what Git may read beyond its arguments:
//
//   - [Plain] and [Own] read no setting of the user's.
//   - [Transport] reads those that it takes to reach a server.
//   - [Guarded] works on a user's repository, with the settings that decide
//     what a file or commit looks like.
//   - [User] reads them all, as the user's own command would.
//
// Every profile but User starts from nothing and adds what is allowed, so a
// setting or variable that a later Git invents has no effect here.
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

// A Repo says where and how git runs. Get one from a profile.
type Repo struct {
	// Dir is the working directory. Empty means the current one.
	Dir string

	config []string // key=value pairs
	env    []string // NAME=value pairs
	// inherits says which of this process's GIT_ variables git gets.
	inherits func(name string) bool
	// common is set by the profile Guarded.
	common *commonDir
}

func (r Repo) WithEnv(env ...string) Repo {
	r.env = slices.Concat(r.env, env)
	return r
}

// WithConfig returns a copy of r with further settings, each as key=value.
func (r Repo) WithConfig(config ...string) Repo {
	r.config = slices.Concat(r.config, config)
	return r
}

// WithDefault is WithConfig for a setting that yields to any other from WithConfig.
func (r Repo) WithDefault(setting string) Repo {
	r.config = slices.Concat([]string{setting}, r.config)
	return r
}

// WithTree returns a copy of r that works on the files in dir.
func (r Repo) WithTree(dir string) Repo {
	r.Dir = dir
	return r.WithEnv("GIT_WORK_TREE=" + dir)
}

// WithIndex returns a copy of r that uses the index file at path.
func (r Repo) WithIndex(path string) Repo { return r.WithEnv("GIT_INDEX_FILE=" + path) }

// Command prepares git for a caller that needs its streams.
func (r Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	var options []string
	for _, setting := range r.config {
		options = append(options, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = append(r.inherited(), r.env...)
	switch {
	case errors.Is(cmd.Err, exec.ErrNotFound):
		cmd.Err = errors.New("git is not on PATH: install it and try again")
	case r.inherits == nil:
		cmd.Err = errors.New("git was run without a profile")
	case r.common != nil && cmd.Err == nil:
		cmd.Err = r.common.admit(args[0])
	}
	return cmd
}

func (r Repo) inherited() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "GIT_") && (r.inherits == nil || !r.inherits(name))
	})
}

// Stream runs git on stdin, which may be nil, and copies its output to stdout.
func (r Repo) Stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr strings.Builder
	cmd := r.Command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	err := cmd.Run()
	return explain(ctx, err, args[0], stderr.String())
}

// explain turns the result of a run into an Error, if git itself failed.
func explain(ctx context.Context, err error, verb, stderr string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	exit, failed := errors.AsType[*exec.ExitError](err)
	switch {
	case !failed:
		return err
	case !exit.Exited():
		return fmt.Errorf("git %s %w (%s): try again", verb, ErrKilled, exit.String())
	}
	return &Error{Verb: verb, Status: exit.ExitCode(), Stderr: strings.TrimSpace(stderr)}
}

// ErrKilled is a run of git that a signal ended. Unlike an Error, it says nothing about the repository.
var ErrKilled = errors.New("was killed")

// Output runs git on stdin, which may be nil, and returns its stdout whole.
func (r Repo) Output(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	var stdout bytes.Buffer
	err := r.Stream(ctx, stdin, &stdout, args...)
	return stdout.Bytes(), err
}

// Run runs git and returns its stdout without the final newline.
func (r Repo) Run(ctx context.Context, args ...string) (string, error) {
	stdout, err := r.Output(ctx, nil, args...)
	return strings.TrimSuffix(string(stdout), "\n"), err
}

// Fields runs a command that was given -z, and returns what it lists.
func (r Repo) Fields(ctx context.Context, stdin io.Reader, args ...string) ([]string, error) {
	stdout, err := r.Output(ctx, stdin, args...)
	return SplitFields(stdout), err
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

func ExitedWith(err error, status int) bool {
	var failure *Error
	return errors.As(err, &failure) && failure.Status == status
}

// Said reports whether err is git failing with the given text on stderr.
func Said(err error, text string) bool {
	var failure *Error
	return errors.As(err, &failure) && strings.Contains(failure.Stderr, text)
}

// Feed is Run for a command that reads its stdin.
func (r Repo) Feed(ctx context.Context, input string, args ...string) (string, error) {
	stdout, err := r.Output(ctx, strings.NewReader(input), args...)
	return strings.TrimSuffix(string(stdout), "\n"), err
}
