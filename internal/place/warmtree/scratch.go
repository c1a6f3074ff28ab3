package warmtree

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// A Scratch is the checkout that setup runs in. Its Index is a copy that the box cannot reach.
type Scratch struct{ Checkout }

// NewScratch checks a commit out below the empty folder dir, which the caller deletes
// afterwards. The checkout is a repository of its own that borrows origin's objects,
// so origin is not changed. If earlier names a harvest, the checkout starts with its files.
func NewScratch(ctx context.Context, store gitrepo.Store, origin gitrepo.Repo, commit, dir, earlier string) (*Scratch, place.Notes, error) {
	var notes place.Notes
	write := func(c Checkout) error { return c.Write(ctx, commit) }
	c, err := CheckOutAlone(ctx, store, origin, commit, filepath.Join(dir, place.TreeName), write, &notes)
	if err != nil {
		return nil, nil, err
	}
	scratch, err := Begin(ctx, c, dir, earlier)
	return scratch, notes, err
}

// Begin is NewScratch for a checkout that the caller has made. dir is a folder outside that.
func Begin(ctx context.Context, c Checkout, dir, earlier string) (*Scratch, error) {
	if earlier != "" {
		files, err := Open(earlier)
		if err != nil {
			return nil, err
		}
		if err := files.Give(ctx, c); err != nil {
			return nil, err
		}
	}
	index, err := c.readIndex()
	if err != nil {
		return nil, err
	}
	c.Index = filepath.Join(dir, indexName)
	c.Git = c.Git.WithIndex(c.Index)
	return &Scratch{c}, gitindex.Write(c.Index, index.Data, index.Modified)
}

// Write fills the checkout with a commit's files.
func (c Checkout) Write(ctx context.Context, commit string) error {
	_, err := gitrepo.CheckOut(ctx, c.Git, commit, nil)
	return err
}

// CheckOutAlone makes a checkout with a Git directory inside, and the same for each
// submodule that origin has. fill writes its own files and its index.
func CheckOutAlone(ctx context.Context, store gitrepo.Store, origin gitrepo.Repo, commit, tree string, fill func(Checkout) error, notes *place.Notes) (Checkout, error) {
	c := CheckoutOf(origin, tree, filepath.Join(tree, ".git", "index"))
	if err := origin.FetchMissing(ctx, commit); err != nil {
		return c, err
	}
	if err := writeGitDir(ctx, origin, commit, filepath.Join(tree, ".git")); err != nil {
		return c, err
	}
	if err := fill(c); err != nil {
		return c, err
	}
	index, err := c.readIndex()
	if err != nil {
		return c, err
	}
	for _, entry := range index.Entries {
		if entry.Mode() != git.Submodule {
			continue
		}
		name := string(entry.Path)
		local, found := store.SubmoduleWith(ctx, origin, name, entry.ID())
		if !found {
			notes.Add("the submodule %s is left out, as its commit is not on this machine", name)
			continue
		}
		write := func(c Checkout) error { return c.Write(ctx, entry.ID()) }
		if _, err := CheckOutAlone(ctx, store, local, entry.ID(), filepath.Join(tree, name), write, notes); err != nil {
			return c, err
		}
	}
	return c, ctx.Err()
}

// writeGitDir makes a repository whose HEAD is the commit. It has origin's tags,
// from which many builds take their version.
func writeGitDir(ctx context.Context, origin gitrepo.Repo, commit, gitDir string) error {
	tags, err := origin.Refs(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(tags, func(name, _ string) bool { return !strings.HasPrefix(name, "refs/tags/") })
	settings := []git.Setting{{Key: "core.repositoryformatversion", Value: "1"}}
	for _, v := range origin.Settings.Values {
		if gitrepo.Harmless(v) && !strings.HasPrefix(v.Key, "core.sparsecheckout") {
			settings = append(settings, v)
		}
	}
	for _, folder := range []string{"refs", "info", "objects/info", "objects/pack"} {
		if err := os.MkdirAll(filepath.Join(gitDir, folder), 0o777); err != nil {
			return err
		}
	}
	for name, text := range map[string]string{
		"HEAD":                    commit,
		"config":                  string(git.FormatSettings(settings)),
		"packed-refs":             tags.Packed(),
		"objects/info/alternates": filepath.Join(origin.Common, "objects"),
		"shallow":                 filetree.ReadText(filepath.Join(origin.Common, "shallow")),
		"info/exclude":            filetree.ReadText(filepath.Join(origin.Common, "info", "exclude")),
		"info/attributes":         filetree.ReadText(filepath.Join(origin.Common, "info", "attributes")),
	} {
		if text == "" {
			continue
		}
		if err := os.WriteFile(filepath.Join(gitDir, name), []byte(strings.TrimSuffix(text, "\n")+"\n"), 0o666); err != nil {
			return err
		}
	}
	if origin.Settings.Scratch == "" {
		return nil
	}
	// The commit is a trial, which origin itself lacks.
	own := git.Revisions{Wanted: []string{commit}, Except: []string{commit + "^@"}}
	return origin.Bare().PackInto(ctx, filepath.Join(gitDir, "objects", "pack", "pack"), own)
}
