package checkout

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/git"
)

// A Review is a place's work, frozen: what a person reads is what lands, even
// while a box goes on writing. The caller must Close it.
type Review struct {
	// Onto is the branch or folder that the work would land on.
	Onto  string
	Files []string
	Risks []Risk
	Notes Notes

	git git.Repo
	// stages are the trees or commits from the base to the final state.
	stages  []string
	prepare func(ctx context.Context, squash Squash) (Landing, error)
	close   func()
}

// A Squash says whether a worktree lands as one commit. A message implies that.
type Squash struct {
	Wanted  bool
	Message string
}

// A Landing carries out a review that was found to fit.
type Landing func(ctx context.Context) (Notes, error)

// A Risk is a changed file that the user's machine may run without being asked.
type Risk struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// Prepare checks that the work can land, and changes nothing.
func (r *Review) Prepare(ctx context.Context, squash Squash) (Landing, error) {
	return r.prepare(ctx, squash)
}

// Close frees the review's scratch files.
func (r *Review) Close() {
	if r.close != nil {
		r.close()
	}
}

// diff runs no diff program or text converter on what a box wrote.
func (r *Review) diff(from, to string, options ...string) []string {
	return slices.Concat([]string{"diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"}, options, []string{from, to})
}

// WriteStat writes a summary of all the changes.
func (r *Review) WriteStat(ctx context.Context, w io.Writer) error {
	return r.write(ctx, w, r.diff(r.stages[0], r.stages[len(r.stages)-1], "--find-renames", "--stat=120", "--summary"))
}

// WritePatch writes the committed changes, then the uncommitted ones.
func (r *Review) WritePatch(ctx context.Context, w io.Writer) error {
	for i, to := range r.stages[1:] {
		if err := r.write(ctx, w, r.diff(r.stages[i], to, "--find-renames", "--patch")); err != nil {
			return err
		}
	}
	return nil
}

func (r *Review) write(ctx context.Context, w io.Writer, args []string) error {
	var stderr strings.Builder
	cmd := r.git.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = w, &stderr
	if err := cmd.Run(); err != nil && stderr.Len() > 0 {
		return fmt.Errorf("git diff-tree: %s", strings.TrimSpace(stderr.String()))
	}
	return ctx.Err()
}

// A change is one line of a raw diff.
type change struct {
	path string
	mode uint32 // zero if deleted
	id   string
}

func parseRaw(output []byte) (changes []change) {
	for parts := fields(output); len(parts) >= 2; parts = parts[2:] {
		words := strings.Fields(parts[0])
		mode, _ := strconv.ParseUint(words[1], 8, 32)
		changes = append(changes, change{parts[1], uint32(mode), words[3]})
	}
	return changes
}

// survey fills in Files and Risks. The files are below the folder prefix of the
// user's repository, if there is one.
func (r *Review) survey(ctx context.Context, user repo, prefix string) error {
	var hooks string
	var configs, programs []string
	if user.Tree != "" {
		hooks, configs, programs = user.hooksInTree(), user.configsInTree(), user.programsInTree()
	}
	output, err := r.git.Output(ctx, nil, r.diff(r.stages[0], r.stages[len(r.stages)-1], "-z", "--no-renames")...)
	for _, c := range parseRaw(output) {
		r.Files = append(r.Files, c.path)
		why := RiskOf(path.Join(prefix, c.path), hooks)
		if slices.Contains(configs, path.Join(prefix, c.path)) {
			why = "part of your Git configuration"
		} else if why == "" && slices.Contains(programs, path.Join(prefix, c.path)) {
			why = "run by a Git hook or filter"
		}
		switch c.mode {
		case gitlinkMode:
			why = "a submodule, whose own files are not shown here"
		case linkMode:
			if target, _ := r.git.Run(ctx, "cat-file", "blob", c.id); leavesTree(c.path, target) {
				why = "a link that leaves the tree, to " + target
			}
		}
		if why != "" {
			r.Risks = append(r.Risks, Risk{c.path, why})
		}
	}
	return err
}

// programsInTree lists the files that are a filter's program or a hook's link.
func (r repo) programsInTree() (paths []string) {
	for _, v := range r.settings.Values {
		if strings.HasPrefix(v.Key, "filter.") {
			paths = append(paths, r.namedInTree(v.Value)...)
		}
	}
	hooks, _ := os.ReadDir(filepath.Join(r.Common, "hooks"))
	for _, hook := range hooks {
		paths = append(paths, r.inTree(filepath.Join(r.Common, "hooks", hook.Name())))
	}
	return paths
}

// RiskOf says why the host may run a file, or nothing. hooks is the tree's own
// folder of Git hooks, if it has one.
func RiskOf(file, hooks string) string {
	file, hooks = strings.ToLower(file), strings.ToLower(hooks)
	// A link in place of a folder stands for all that is in it.
	if hooks != "" && (strings.HasPrefix(file+"/", hooks+"/") || strings.HasPrefix(hooks, file+"/") || (hooks == "." && path.Dir(file) == ".")) {
		return "Git hook"
	}
	// Each name counts at any depth, as a file or as a folder.
	for _, kind := range []struct{ why, names string }{
		{"Git hook", ".husky .githooks .git-hooks .pre-commit-config.yaml lefthook.yml lefthook.yaml .lefthook.yml .lefthook"},
		{"steers Git", ".gitattributes .gitmodules .lfsconfig .worktreeinclude"},
		{"decides what boxes are granted", "dabs.yaml dabs.yml .dim"},
		{"runs on entering the folder", ".envrc mise.toml .mise.toml mise.local.toml"},
		{"editor tasks or settings", ".vscode .idea .run .zed .devcontainer .devcontainer.json .dir-locals.el .exrc .nvim.lua"},
		{"agent hooks or tools", ".claude .codex .cursor .gemini .mcp.json"},
		{"CI workflow", ".github/workflows .github/actions .gitea .forgejo .gitlab-ci.yml .circleci .buildkite .woodpecker jenkinsfile azure-pipelines.yml"},
	} {
		for name := range strings.FieldsSeq(kind.names) {
			if strings.Contains("/"+file+"/", "/"+name+"/") || strings.HasPrefix(name, file+"/") {
				return kind.why
			}
		}
	}
	if path.Base(file) == "head" {
		return "can make Git take its folder for a repository"
	}
	return ""
}

// leavesTree reports whether a link may lead outside the tree or into a .git.
func leavesTree(link, target string) bool {
	descended := false
	for part := range strings.SplitSeq(target, "/") {
		// After a name, which may itself be a link, ".." can go anywhere.
		if (part == ".." && descended) || strings.EqualFold(part, ".git") {
			return true
		}
		descended = descended || (part != ".." && part != "." && part != "")
	}
	resolved := path.Join(path.Dir(link), target)
	return path.IsAbs(target) || resolved == ".." || strings.HasPrefix(resolved, "../")
}
