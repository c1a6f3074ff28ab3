package forge

import (
	"context"
	"errors"
	"os/exec"
	"slices"

	"paddock/internal/git"
)

// UsesLFS reports whether any of the commits has attributes that name Git LFS.
func UsesLFS(ctx context.Context, repo git.Repo, commits ...string) (bool, error) {
	_, err := repo.Run(ctx, slices.Concat([]string{"grep", "--quiet", "-F", "filter=lfs"}, commits, []string{"--", ":(glob)**/.gitattributes"})...)
	if git.ExitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// RunLFS runs git-lfs. If that is not installed, the error ends in what to do once it is.
func RunLFS(ctx context.Context, repo git.Repo, afterInstalling string, args ...string) error {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		return errors.New("the repository uses Git LFS: install git-lfs and " + afterInstalling)
	}
	_, err := repo.Run(ctx, append([]string{"lfs"}, args...)...)
	return err
}
