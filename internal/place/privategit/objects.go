package privategit

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// WithBoxObjects gives git a view of the box's objects beside the host's. Only
// plain object and pack files are linked into it, so no alternate, link or pipe
// that the box laid out is followed. The caller holds the directory's lock.
func (p *Dir) WithBoxObjects(ctx context.Context, r gitrepo.Repo, do func(g git.Repo, scratch string) error) error {
	stage := filepath.Join(p.folder, "stage")
	defer filetree.Remove(stage) //nolint:errcheck // the next use removes what is left
	g, err := r.WithObjectsIn(stage)
	if err != nil {
		return err
	}
	err = filetree.Walk(p.boxGit(), func(box *filetree.Dir) error { return gitrepo.LinkObjects(ctx, box, stage) })
	if err != nil {
		return err
	}
	return do(g, stage)
}

// ImportObjects brings over the given objects and all that they lead to. Each
// is hashed again and checked on its way in. The host has whatever known leads to.
func (p *Dir) ImportObjects(ctx context.Context, r gitrepo.Repo, wanted, known []string) error {
	if len(wanted) == 0 {
		return nil
	}
	request := git.Revisions{Wanted: wanted, Except: known}
	err := p.WithBoxObjects(ctx, r, func(g git.Repo, scratch string) error {
		if err := p.checkCommits(ctx, r, g, request); err != nil {
			return err
		}
		return r.TakeObjects(ctx, g, filepath.Join(scratch, "outgoing"), request, "--local")
	})
	if err == nil {
		_, err = r.Bare().RevList(ctx, request, "--quiet", "--objects")
	}
	if err == nil {
		err = gitrepo.ImportLargeFiles(p.boxGit(), cmp.Or(r.Settings.Scratch, r.Common))
	}
	if err != nil {
		return fmt.Errorf("cannot accept the box's Git objects: %w", err)
	}
	return nil
}

// checkCommits looks for unfiltered files among the requested objects of the box, which g sees.
func (p *Dir) checkCommits(ctx context.Context, r gitrepo.Repo, g git.Repo, request git.Revisions) error {
	if len(r.Settings.CleanFilters()) == 0 {
		return nil
	}
	commits, err := g.RevList(ctx, request)
	if err != nil {
		return err
	}
	introduced, err := g.Introduced(ctx, commits)
	if err != nil {
		return err
	}
	return p.checkNoneFiltered(ctx, r, introduced)
}
