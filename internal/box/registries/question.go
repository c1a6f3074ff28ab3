package registries

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"paddock/internal/box/tools"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/state"
)

// patience is how long a manager may take. Maven needs a second or two on an idle machine.
const patience = time.Minute

// errRefused marks a manager that must not be run, or whose answer must not be believed.
var errRefused = errors.New("it is not asked")

// A question is put to one manager, and collects its answer.
type question struct {
	Set
	name    string // of the manager
	program string
	search  tools.Search
	env     []string
	cache   string
	inputs  *filestamp.Inputs
}

// environment is the user's, without what leads into a project. It is not built from a list,
// since a manager's settings may refer to any variable.
func environment(search tools.Search) []string {
	// `npm run` exports the project's own .npmrc.
	underNpm := os.Getenv("npm_lifecycle_event") != ""
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return search.IsForeign(variable) || underNpm && strings.HasPrefix(variable, "npm_")
	})
	// None of these may fetch itself, or look for news.
	return append(env, "PATH="+strings.Join(search.Folders, ":"), "PWD=/", "LC_ALL=C.UTF-8",
		"GOTOOLCHAIN=local", "RUSTUP_AUTO_INSTALL=0", "COREPACK_ENABLE_NETWORK=0", "MISE_OFFLINE=1", "MISE_AUTO_INSTALL=0", "MISE_NOT_FOUND_AUTO_INSTALL=0")
}

func (q *question) findProgram(names []string) (err error) {
	for _, name := range names {
		q.name = strings.TrimSuffix(name, "3")
		q.program, err = q.vet(name)
		if !errors.Is(err, tools.ErrMissing) {
			break
		}
	}
	return err
}

func (q *question) vet(name string) (string, error) {
	path, err := tools.Vet(name, q.search, q.inputs)
	if err != nil && !errors.Is(err, tools.ErrMissing) {
		return "", fmt.Errorf("%w, as %w", errRefused, err)
	}
	return path, err
}

// watch notes files of settings, and refuses one that a project or a box has a hand in.
func (q *question) watch(paths ...string) error {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			continue
		}
		q.inputs.AddTarget(path)
		if err := q.search.CheckSettings(path); err != nil {
			return fmt.Errorf("%w, as %w", errRefused, err)
		}
	}
	return nil
}

// run starts a command in the root folder, above which no project can lie.
// It returns the standard output and the standard error, even after a failure.
func (q *question) run(env []string, argv ...string) (output, errorOutput string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = "/", slices.Concat(q.env, env), &stdout, &stderr, time.Second
	err = cmd.Run()
	if err == nil {
		return stdout.String(), stderr.String(), nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	} else if wasInterrupted(cmd.ProcessState) {
		err = context.Canceled
	}
	// What it printed may hold a login, so it is not repeated.
	return stdout.String(), stderr.String(), fmt.Errorf("%s failed outside the project (%w): see that it runs there", filepath.Base(argv[0]), err)
}

// wasInterrupted reports whether a signal ended a process, or a wrapper's child.
func wasInterrupted(ended *os.ProcessState) bool {
	const signalled = 128
	if ended == nil {
		return false
	}
	status, _ := ended.Sys().(syscall.WaitStatus)
	return status.Signaled() || ended.ExitCode() > signalled
}

// inScratch calls use with a new folder that holds the files.
func (q *question) inScratch(files map[string]string, use func(dir string) error) error {
	scratch, err := state.NewScratch(filepath.Join(q.cache, "scratch"))
	if err != nil {
		return err
	}
	defer scratch.Close()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(scratch.Dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return use(scratch.Dir)
}

// getenv is for the variables that the manager gets.
func (q *question) getenv(name string) string {
	for _, variable := range slices.Backward(q.env) {
		// npm takes either case.
		if found, value, _ := strings.Cut(variable, "="); strings.EqualFold(found, name) {
			return value
		}
	}
	return ""
}

func (q *question) atHome(name string) string { return filepath.Join(os.Getenv("HOME"), name) }
