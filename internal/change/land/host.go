package land

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/change"
	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/state"
)

// readableForms returns the differences at filtered paths of a tree as the user's
// checkout would have them, so that a change to an encrypted file can be read.
// r must write to a scratch folder.
func readableForms(ctx context.Context, r gitrepo.Repo, tree string, stored []git.Difference) (readable []git.Difference, err error) {
	if len(r.Settings.CleanFilters()) == 0 {
		return nil, nil
	}
	err = r.Git().WithAttributes(ctx, tree, func(g git.Repo) error {
		filters, err := r.FiltersOf(ctx, g, git.Paths(stored))
		for _, d := range stored {
			if filters[d.Path] == "" {
				continue
			}
			d.Old, d.New = smudged(ctx, g, d.Path, d.Old), smudged(ctx, g, d.Path, d.New)
			// If only the stored form changes, that is what there is to show.
			if d.Old != d.New {
				readable = append(readable, d)
			}
		}
		return err
	})
	return readable, err
}

// smudged stores a file's content as a checkout has it. If the filter fails, it stays as it is.
func smudged(ctx context.Context, g git.Repo, path string, stored git.Entry) git.Entry {
	if !stored.Mode.IsFile() {
		return stored
	}
	content, err := g.CheckedOutBlob(ctx, path, stored.ID)
	if err != nil || len(content) > git.LargestInMemory {
		return stored
	}
	id, err := g.Feed(ctx, string(content), "hash-object", "-w", "--no-filters", "--stdin")
	if err != nil {
		return stored
	}
	return git.Entry{Mode: stored.Mode, ID: id}
}

// hostOf tells which files of the tree the user's Git would run or obey.
func hostOf(r gitrepo.Repo) change.Host {
	host := change.Host{Hooks: r.InTree(hooksDir(r)), Runs: map[string]string{}, Signs: r.Settings.IsOn("commit.gpgsign")}
	if state.RealPathOrSame(hooksDir(r)) == r.Tree {
		host.Hooks = "."
	}
	const run = "run by a Git hook or filter"
	for _, v := range r.Settings.Values {
		if git.NamesProgram(v) || git.OneOf(v.Shape(), gitrepo.CommandKeys) {
			for _, path := range r.NamedInTree(v.Value) {
				host.Runs[path] = run
			}
		}
	}
	hooks, _ := os.ReadDir(hooksDir(r))
	for _, hook := range hooks {
		// A hook may be a link into the tree.
		host.Runs[r.InTree(filepath.Join(hooksDir(r), hook.Name()))] = run
	}
	for _, path := range r.ConfigsInTree() {
		host.Runs[path] = "part of your Git configuration"
	}
	return host
}

func hooksDir(r gitrepo.Repo) string {
	if dir := r.Settings.Get("core.hookspath"); dir != "" {
		return state.PathFrom(r.Tree, gitrepo.ExpandHome(dir))
	}
	return filepath.Join(r.Common, "hooks")
}

// commitHooks lists the hooks that the user's own git commit or git merge would run.
func commitHooks(r gitrepo.Repo) (names []string) {
	for _, name := range []string{"pre-commit", "prepare-commit-msg", "commit-msg", "pre-merge-commit"} {
		info, err := os.Stat(filepath.Join(hooksDir(r), name))
		inFolder := err == nil && info.Mode()&0o111 != 0
		inConfig := slices.ContainsFunc(r.Settings.Values, func(v git.Setting) bool { return v.Shape() == "hook.*.event" && v.Value == name })
		if inFolder || inConfig {
			names = append(names, name)
		}
	}
	return names
}
