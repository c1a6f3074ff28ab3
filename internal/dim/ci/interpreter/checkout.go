package interpreter

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
	"paddock/internal/sys/filetree"
)

// checkoutShell is no program: a step with this shell is our actions/checkout.
const checkoutShell = "dim-checkout"

const checkoutDefinition = `name: checkout
description: Check out one of the project's repositories
inputs:
  repository: {description: dim-PROJECT/ALIAS, default: ""}
  ref: {description: a branch or tag or commit, default: ""}
  path: {description: a folder of the workspace, default: ""}
  submodules: {description: true or recursive, default: "false"}
  lfs: {description: fetch LFS files, default: "false"}
runs:
  using: composite
  steps:
    - shell: ` + checkoutShell + ` {0}
      run: ` + checkoutShell + `
      env:
        CHECKOUT_REPOSITORY: ${{ inputs.repository }}
        CHECKOUT_REF: ${{ inputs.ref }}
        CHECKOUT_PATH: ${{ inputs.path }}
        CHECKOUT_SUBMODULES: ${{ inputs.submodules }}
        CHECKOUT_LFS: ${{ inputs.lfs }}
`

// checkout is our actions/checkout. It gives the whole history and copies none of
// it, since the read-only repository serves as an alternate object store.
func (in *interpreter) checkout(ctx context.Context, workspace string, env variables) error {
	alias, ref, namespace := in.Alias, env["CHECKOUT_REF"], forge.Namespace(in.Project)
	if name := env["CHECKOUT_REPOSITORY"]; name != "" {
		alias = strings.TrimPrefix(name, namespace+"/")
		if _, err := os.Stat(in.repository(alias)); err != nil || strings.Contains(alias, "/") {
			return fmt.Errorf("a run checks out only its project's repositories, as %s/ALIAS, and %s is not one", namespace, name)
		}
	}
	source := in.repository(alias)
	refs, err := bare(source).Refs(ctx, forge.Heads, forge.Tags)
	if err != nil {
		return err
	}
	commit, branch := cmp.Or(refs[ref], refs[forge.Heads+ref], refs[forge.Tags+ref], ref), ""
	switch {
	// The branch may have moved on, but the run is about one commit.
	case alias == in.Alias && slices.Contains([]string{"", in.Ref, forge.Short(in.Ref), env["GITHUB_REF"]}, ref):
		commit, ref = in.Checkout, in.Ref
	case ref == "":
		if ref, err = bare(source).Run(ctx, "symbolic-ref", "HEAD"); err != nil {
			return err
		}
		commit = refs[ref]
	}
	if refs[forge.Heads+forge.Short(ref)] != "" {
		branch = forge.Short(ref)
	}
	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		fmt.Fprintf(&packed, "%s %s\n", refs[name], strings.Replace(name, forge.Heads, "refs/remotes/origin/", 1))
	}
	work := git.User(path.Join(workspace, env["CHECKOUT_PATH"])).WithConfig("checkout.workers=0", "protocol.file.allow=always")
	isNew := !filetree.Exists(path.Join(work.Dir, ".git"))
	err = initWithAlternate(path.Join(work.Dir, ".git"), source, map[string]string{
		"packed-refs": packed.String(),
		"config":      "[core]\nbare = false\n[remote \"origin\"]\nurl = file://" + source + "\nfetch = +refs/heads/*:refs/remotes/origin/*\n",
	})
	commands := [][]string{{"checkout", "--quiet", "--force", "--detach", commit, "--"}}
	if branch != "" {
		commands[0] = []string{"checkout", "--quiet", "--force", "-B", branch, commit, "--"}
	}
	if depth := env["CHECKOUT_SUBMODULES"]; depth == "true" || depth == "recursive" {
		commands = append(commands, []string{"submodule", "update", "--init", "--recursive"})
	}
	if env["CHECKOUT_LFS"] == "true" {
		commands = append(commands, []string{"lfs", "install", "--local"}, []string{"lfs", "pull"})
	}
	for _, args := range commands {
		if err == nil {
			_, err = work.WithEnv("GIT_LFS_SKIP_SMUDGE=1").Run(ctx, args...)
		}
	}
	if err != nil || !isNew {
		return err
	}
	return in.giveWarm(ctx, alias, work)
}
