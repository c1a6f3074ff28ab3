package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
)

// Bare is a repository that no box can write, such as one of dim's Git host.
type Bare struct{ Dir string }

// Git runs git there without the user's settings, so that no filter applies.
func (b Bare) Git() git.Repo { return git.Own(b.Dir) }

// Export makes dir hold a commit or tree. The file index remembers what it
// holds, so that the next Export writes only what has changed.
func (b Bare) Export(ctx context.Context, treeish, dir, index string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	_, err := gitrepo.CheckOut(ctx, b.Git().WithTree(dir).WithIndex(index), treeish, nil)
	return err
}

// Follow makes a folder that no box writes hold a commit, and writes only the files
// that differ. The caller keeps others from using the folder meanwhile.
func (b Bare) Follow(ctx context.Context, commit, dir string) error {
	index, mark := dir+".index", dir+".commit"
	// Nobody waits for the files to reach the disk, so they count only until the machine restarts.
	thisBoot := " " + strings.TrimSpace(portable.BootID())
	before, sameBoot := strings.CutSuffix(filetree.ReadText(mark), thisBoot)
	// The mark goes first, so that a Follow which is cut short leaves no files unaccounted for.
	_ = os.Remove(mark)
	// Files that stay were written under the old attributes.
	reusable := sameBoot && (before == commit || !b.changesAttributes(ctx, before, commit))
	if !reusable || b.Export(ctx, commit, dir, index) != nil {
		for _, path := range []string{index, index + ".lock", dir} {
			if err := filetree.Remove(path); err != nil {
				return err
			}
		}
		if err := b.Export(ctx, commit, dir, index); err != nil {
			return err
		}
	}
	return os.WriteFile(mark, []byte(commit+thisBoot), 0o600)
}

func (b Bare) changesAttributes(ctx context.Context, from, to string) bool {
	changed, err := b.Git().Differences(ctx, from, to, ":(glob)**/.gitattributes")
	return err != nil || len(changed) > 0
}

// A Spec describes a new clone, which shares nothing with its source.
type Spec struct {
	URL    string // of its origin
	Branch string // in full
	Commit string // which the branch may have left since
	// Owner is who the invoking user will be where the checkout is used.
	Owner userns.Owner
}

// CloneTo makes a checkout of one branch, with the tags, in the new folder dir.
// Nothing else may write there until it returns.
func (b Bare) CloneTo(ctx context.Context, dir string, c Spec) error {
	// A reflog would tell the box this machine's name and the source's path.
	g := git.Plain("/").WithConfig("core.logAllRefUpdates=false")
	_, err := g.Run(ctx, "clone", "--quiet", "--shared", "--no-checkout", "--template=",
		"--single-branch", "--branch="+git.ShortName(c.Branch), "--", b.Dir, dir)
	if err != nil {
		return gitrepo.ExplainFullDisk(filepath.Dir(dir), err)
	}
	// Git would copy the objects without sharing their blocks, along with those of
	// pushes that are not accepted yet, and miss some during a repack. So the clone
	// only borrows them, and gets its own while Git writes the files.
	gitDir := filepath.Join(dir, ".git")
	objects := filepath.Join(gitDir, "objects")
	if err := filetree.Remove(objects); err != nil {
		return err
	}
	g = g.WithTree(dir).WithEnv("GIT_DIR="+gitDir, "GIT_OBJECT_DIRECTORY="+filepath.Join(b.Dir, "objects"))
	var group errgroup.Group
	group.Go(func() error { return b.copyObjects(ctx, objects) })
	group.Go(func() error { return c.configure(ctx, g, gitDir) })
	group.Go(func() error {
		_, err := gitrepo.CheckOut(ctx, g, c.Commit, &c.Owner)
		return err
	})
	return gitrepo.ExplainFullDisk(dir, group.Wait())
}

// configure makes a new clone look as if it came from its URL, at its commit.
func (c Spec) configure(ctx context.Context, g git.Repo, gitDir string) error {
	// Scripts expect these folders, which Git takes from its template.
	for _, folder := range []string{"hooks", "info"} {
		if err := os.Mkdir(filepath.Join(gitDir, folder), 0o755); err != nil {
			return err
		}
	}
	for _, command := range [][]string{
		{"config", "remote.origin.url", c.URL},
		{"config", "remote.origin.fetch", "+" + git.Heads + "*:" + git.Remotes + "origin/*"},
		{"symbolic-ref", git.Remotes + "origin/HEAD", git.Remotes + "origin/" + git.ShortName(c.Branch)},
		{"update-ref", c.Branch, c.Commit},
	} {
		if _, err := g.Run(ctx, command...); err != nil {
			return err
		}
	}
	return nil
}

// copyObjects starts again if the source was repacked meanwhile.
func (b Bare) copyObjects(ctx context.Context, to string) error {
	from := filepath.Join(b.Dir, "objects")
	copier := filetree.Copier{Skip: func(path string) bool {
		folder, name, nested := strings.Cut(path, "/")
		if folder == "pack" {
			return nested && (!strings.HasPrefix(name, "pack-") || !slices.Contains([]string{".pack", ".idx", ".rev"}, filepath.Ext(name)))
		}
		return len(folder) != 2 || strings.HasPrefix(name, "tmp_")
	}}
	packs := func() []string {
		names, _ := fs.Glob(os.DirFS(from), "pack/pack-*.idx")
		return names
	}
	const attempts = 10
	for range attempts {
		before := packs()
		err := copier.Tree(ctx, from, to)
		if slices.Equal(before, packs()) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := filetree.Remove(to); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s kept changing while it was copied: try again", b.Dir)
}

// Tracked lists the paths below a folder that a checkout's index has. It runs
// no Git and follows no link, so a box may be writing the checkout.
func Tracked(tree *filetree.Dir, folder string, hashSize int) (paths []string, err error) {
	data, _, err := tree.ReadFile(".git/index", gitrepo.LargestFile)
	if err != nil {
		return nil, err
	}
	parsed, err := gitindex.Parse(data, hashSize)
	for _, entry := range parsed.Entries {
		if len(entry.Path) > len(folder) && entry.Path[len(folder)] == '/' && string(entry.Path[:len(folder)]) == folder {
			paths = append(paths, string(entry.Path))
		}
	}
	return paths, err
}
