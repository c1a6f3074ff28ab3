package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/change"
	"paddock/internal/git"
	"paddock/internal/sys/state"
)

// A Review is a place's work, frozen: what a person reads is what lands, even
// while a box goes on writing. Making one changes nothing of the user's. The
// caller must Close it.
type Review struct {
	*change.Set
	// Onto is the branch or folder that the work would land on.
	Onto  string
	Notes Notes
	// Work is all that a worktree holds, or a copy's commits. A landing may leave some behind.
	Work *Work

	// unreadable are the files and folders that could not be looked at.
	unreadable []string
	// skippedHooks are the user's hooks that would have checked a commit.
	skippedHooks []string
	scratch      *state.Scratch
	prepare      func(ctx context.Context, turn *Turn, squash Squash) (Landing, error)
}

// A Squash says whether a worktree lands as one commit. A message implies that.
type Squash struct {
	Wanted  bool
	Message string
}

// IsOn reports whether the work lands as one commit.
func (s Squash) IsOn() bool { return s.Wanted || s.Message != "" }

// A Landing carries out a review that was found to fit. If it fails it has
// changed nothing, and if it succeeds the result is on disk.
type Landing func(ctx context.Context) (Notes, error)

// ErrNothingToLand means that landing would change nothing.
var ErrNothingToLand = errors.New("nothing to land")

func (s Store) newReview() (*Review, error) {
	scratch, err := state.NewScratch(filepath.Join(s.Dir, "reviews"))
	return &Review{scratch: scratch}, err
}

// Prepare checks that the work can land, and changes nothing. The turn was
// taken before the review was made, and lasts until after the landing.
func (r *Review) Prepare(ctx context.Context, turn *Turn, squash Squash) (Landing, error) {
	if len(r.unreadable) > 0 {
		return nil, explainUnreadable(errors.New("nothing was landed, as some of the work cannot be read (permission denied): " + Some(r.unreadable)))
	}
	return r.prepare(ctx, turn, squash)
}

// Warnings says what a person should know that the diff does not show.
func (r *Review) Warnings(squash Squash) []string {
	warnings := r.Set.Warnings(squash.IsOn())
	if len(r.Conflicts) > 0 {
		warnings = append(warnings, "this conflicts with "+r.Onto+", so the work is shown by itself: "+Some(r.Conflicts))
	}
	if len(r.unreadable) > 0 {
		warnings = append(warnings, "these cannot be read, so they are not shown and nothing can land: "+Some(r.unreadable))
	}
	if len(r.skippedHooks) > 0 && len(r.Files) > 0 {
		warnings = append(warnings, "your commit hooks were not run on what a box or a landing commits: "+Some(r.skippedHooks))
	}
	return warnings
}

// Close frees the review's scratch files.
func (r *Review) Close() { r.scratch.Close() }

// host tells which files of the tree the user's Git would run or obey.
func (r repo) host() change.Host {
	host := change.Host{Hooks: r.inTree(r.hooksDir()), Runs: map[string]string{}, Signs: r.settings.isOn("commit.gpgsign")}
	if resolve(r.hooksDir()) == r.Tree {
		host.Hooks = "."
	}
	const run = "run by a Git hook or filter"
	for _, v := range r.settings.Values {
		if git.NamesProgram(v) || among(v.Shape(), commandKeys) {
			for _, path := range r.namedInTree(v.Value) {
				host.Runs[path] = run
			}
		}
	}
	hooks, _ := os.ReadDir(r.hooksDir())
	for _, hook := range hooks {
		// A hook may be a link into the tree.
		host.Runs[r.inTree(filepath.Join(r.hooksDir(), hook.Name()))] = run
	}
	for _, path := range r.configsInTree() {
		host.Runs[path] = "part of your Git configuration"
	}
	return host
}

func (r repo) hooksDir() string {
	if dir := r.settings.get("core.hookspath"); dir != "" {
		return from(r.Tree, expandHome(dir))
	}
	return filepath.Join(r.Common, "hooks")
}

// commitHooks lists the hooks that the user's own git commit or git merge would run.
func (r repo) commitHooks() (names []string) {
	for _, name := range []string{"pre-commit", "prepare-commit-msg", "commit-msg", "pre-merge-commit"} {
		info, err := os.Stat(filepath.Join(r.hooksDir(), name))
		inFolder := err == nil && info.Mode()&0o111 != 0
		inConfig := slices.ContainsFunc(r.settings.Values, func(v setting) bool { return v.Shape() == "hook.*.event" && v.Value == name })
		if inFolder || inConfig {
			names = append(names, name)
		}
	}
	return names
}
