// Package pull pushes a commit with the user's own credentials, and opens a pull request for it.
package pull

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Request is work for a remote's branch Base, to be pushed as Branch.
type Request struct {
	Repo gitrepo.Repo
	// Remote takes the push, and Upstream has Base. They differ for a fork.
	Remote, Upstream string
	Base, Branch     string
	settings         gitrepo.Settings
}

// NewRequest chooses the remotes as git push would for the branch base, unless one is given.
func NewRequest(ctx context.Context, repo gitrepo.Repo, remote, base, branch string) (Request, error) {
	settings, err := usersSettings(ctx, repo)
	if err != nil {
		return Request{}, err
	}
	tracked := settings.Get("branch." + base + ".remote")
	if tracked == "." {
		tracked = ""
	}
	r := Request{Repo: repo, Base: base, Branch: branch, settings: settings}
	r.Remote = cmp.Or(remote, settings.Get("branch."+base+".pushremote"), settings.Get("remote.pushdefault"), tracked, "origin")
	r.Upstream = cmp.Or(tracked, r.Remote)
	switch {
	case r.addressOf(r.Remote) == "":
		return r, fmt.Errorf("%s has no remote %q: add one with git remote add, or name another with --remote", repo.Tree, r.Remote)
	case branch == base:
		return r, fmt.Errorf("the work is on %s itself, so there is no branch to propose", base)
	}
	return r, nil
}

// usersSettings reads all that the user's own Git would obey, and refuses what would let a box steer a push.
func usersSettings(ctx context.Context, repo gitrepo.Repo) (settings gitrepo.Settings, err error) {
	listed, err := git.User(repo.Tree).Settings(ctx)
	if err != nil {
		return settings, err
	}
	for _, v := range listed {
		section, _, _ := strings.Cut(v.Key, ".")
		connects := git.OneOf(v.Shape(), "core.sshcommand core.askpass core.gitproxy") || git.OneOf(section, "credential remote url http lfs protocol push gpg")
		switch {
		case connects && !git.OneOf(section, "push remote") && len(repo.NamedInTree(v.Value)) > 0:
			return settings, fmt.Errorf("your Git setting %s names a file of the project, which a box could have changed: move that file elsewhere", v.Key)
		case connects && v.File != "" && repo.InTree(state.PathFrom(repo.Tree, v.File)) != "":
			return settings, fmt.Errorf("your Git setting %s comes from %s, which a box could have changed: move it to .git/config", v.Key, v.File)
		}
		settings.Values = append(settings.Values, v.Setting)
	}
	return settings, nil
}

func (r Request) addressOf(remote string) string {
	return r.settings.Get("remote." + remote + ".url")
}

// Unpublished counts the commits up to one of the user's that, as far as is known here, no remote has.
func (r Request) Unpublished(ctx context.Context, commit string) (int, error) {
	listed, err := r.Repo.Bare().Run(ctx, "rev-list", commit, "--not", "--remotes")
	return len(strings.Fields(listed)), err
}

// Push sends a commit and nothing else. It replaces what the remote's branch has only if that is former.
// No hook runs, since hooks often run files of the tree.
func (r Request) Push(ctx context.Context, commit, former string) error {
	user := git.User(r.Repo.Tree).WithConfig("core.hooksPath=/dev/null", "core.fsmonitor=false", "remote."+r.Remote+".mirror=false")
	if filetree.Exists(filepath.Join(r.Repo.Common, "lfs", "objects")) {
		if _, err := user.Run(ctx, "lfs", "push", "--", r.Remote, commit); err != nil {
			return fmt.Errorf("push the large files to %s: %w", r.Remote, err)
		}
	}
	ref := git.Heads + r.Branch
	push := func(options ...string) error {
		args := append([]string{"push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"}, options...)
		_, err := user.Run(ctx, append(args, "--", r.Remote, commit+":"+ref)...)
		return err
	}
	err := push()
	if former != "" && git.Said(err, "[rejected]") {
		err = push("--force-with-lease=" + ref + ":" + former)
	}
	switch {
	case git.Said(err, "[rejected]"):
		return fmt.Errorf("%s on %s has commits that this work lacks, so nothing was pushed: merge them into the work, or delete that branch", r.Branch, r.Remote)
	case err != nil:
		return fmt.Errorf("push to %s: %w", r.Remote, err)
	}
	return nil
}
