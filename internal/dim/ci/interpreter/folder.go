package interpreter

import (
	"context"
	"crypto/rand"
	"os"
	"path"

	"github.com/nektos/act/pkg/container"

	"paddock/internal/git"
	"paddock/internal/place/warmtree"
)

// makeJobFolder makes the one that each job of a warm run has in turn. Any other run leaves that to act.
func (in *interpreter) makeJobFolder() error {
	if in.Warm == nil {
		return nil
	}
	return os.MkdirAll(in.Warm.Folder, 0o755)
}

// useJobFolder is called when act has chosen a folder for a job, and before anything has used it.
func (in *interpreter) useJobFolder(job *container.HostEnvironment) {
	if in.Warm != nil {
		job.Path = in.Warm.Folder
	}
	cleanUp := job.CleanUp
	job.CleanUp = func() {
		// Files that cannot be deleted must neither fail this job nor be in the way of the next.
		aside := job.Path + "-" + rand.Text()
		if os.Rename(job.Path, aside) == nil {
			_ = os.RemoveAll(aside)
		}
		cleanUp()
	}
}

// giveWarm copies the warm files into a new checkout of a repository, if they belong there.
func (in *interpreter) giveWarm(ctx context.Context, alias string, work git.Repo) error {
	if in.Warm == nil || alias != in.Warm.Alias {
		return nil
	}
	if work.Dir != in.Warm.Folder {
		in.printf("dim: a checkout with a path gets none of the files that the setup left in the tree")
		return nil
	}
	files, err := warmtree.Open(in.Warm.Harvest)
	if err != nil {
		return err
	}
	return files.Give(ctx, warmtree.Checkout{Git: work, Tree: work.Dir, Index: path.Join(work.Dir, ".git", "index"), HashSize: len(in.Commit) / 2})
}
