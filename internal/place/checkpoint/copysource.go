package checkpoint

import (
	"context"
	"fmt"
	"strings"

	"paddock/internal/place"
	"paddock/internal/place/dircopy"
	"paddock/internal/place/gitrepo"
)

// A copySource is a copy. If that is a repository, its commits need no saving: they stay in
// its own Git directory, which no box can write and which goes to the trash with it.
type copySource struct {
	*dircopy.Copy
	own          gitrepo.Repo
	isRepository bool
}

func (c *copySource) open(ctx context.Context) (*gitrepo.Repo, error) {
	c.own, c.isRepository = c.OwnRepository(ctx)
	return nil, nil
}

func (c *copySource) rules() string { return "" }

func (c *copySource) isRule(string) bool { return false }

// choose takes all that would land.
func (c *copySource) choose(_ context.Context, paths []string) ([]kind, error) {
	neverLands, err := c.NeverLands()
	if err != nil {
		return nil, err
	}
	kinds := make([]kind, len(paths))
	for i, path := range paths {
		kinds[i] = saved
		if neverLands(strings.TrimSuffix(path, "/")) {
			kinds[i] = ignored
		}
	}
	return kinds, nil
}

func (c *copySource) positionKey(ctx context.Context) (string, error) {
	if !c.isRepository {
		return "", nil
	}
	return fmt.Sprint(c.own.Commits(ctx), gitrepo.IndexStamp(c.own.IndexPath())), nil
}

func (c *copySource) position(ctx context.Context) (p gitrepo.Position, err error) {
	if !c.isRepository {
		return p, nil
	}
	p.Commits = c.own.Commits(ctx)
	p.Index, p.Conflicts, err = c.own.StoreIndex(ctx)
	return p, err
}

// start is where the copy's repository stood when it was made. What was staged then is not known.
func (c *copySource) start(ctx context.Context, now gitrepo.Position) gitrepo.Position {
	if !c.isRepository || c.Start.Head == "" {
		return now
	}
	tree, err := c.own.Bare().TreeOf(ctx, c.Start.Head)
	if err != nil {
		return now
	}
	return gitrepo.Position{Commits: c.Start, Index: tree}
}

func (c *copySource) moveTo(ctx context.Context, from, to gitrepo.Position, reason, message string) (place.Notes, error) {
	if !c.isRepository || to.Head == "" {
		return nil, nil
	}
	return nil, c.own.MoveTo(ctx, from, to, reason, message)
}
