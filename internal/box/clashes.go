package box

import (
	"context"
	"maps"
	"slices"

	"paddock/internal/change/land"
	"paddock/internal/sys/parallel"
	"paddock/internal/sys/state"
)

// mostNewPairs bounds the merges of one listing. The next listing goes on with the rest.
const mostNewPairs = 2000

// A Pair is two pieces of work that MayClash.
type Pair [2]Measure

// name stands for the work on its base as both are now.
func (m Measure) name() string { return state.ShortHash(m.Version + m.Base) }

func (p Pair) key() string { return min(p[0].name(), p[1].name()) + max(p[0].name(), p[1].name()) }

// Clashing returns, for a listing, those pairs of one repository of which only one could land.
func (pl *Places) Clashing(ctx context.Context, pairs []Pair) (clashing []Pair) {
	if len(pairs) == 0 {
		return nil
	}
	repository := pairs[0][0].Place.Worktree.Repo
	cache := pl.git.CachePath(repository, "clashes")
	before, _ := state.ReadJSON[map[string]bool](cache)
	known, listed := map[string]bool{}, map[string]bool{}
	var unknown []Pair
	for _, pair := range pairs {
		listed[pair[0].name()], listed[pair[1].name()] = true, true
		if clashes, isKnown := before[pair.key()]; isKnown {
			known[pair.key()] = clashes
		} else if len(unknown) < mostNewPairs {
			unknown = append(unknown, pair)
		}
	}
	if len(unknown) > 0 {
		shelf := land.Shelf{Dir: pl.git.CachePath(repository, "shelf")}
		shelf.Clear(func(name string) bool { return listed[name] })
		pl.shelve(ctx, shelf, unknown)
		pl.tryPairs(ctx, shelf, unknown, known)
		writeCache(cache, known)
	}
	return slices.DeleteFunc(slices.Clone(pairs), func(pair Pair) bool { return !known[pair.key()] })
}

// shelve passes over work that cannot be read.
func (pl *Places) shelve(ctx context.Context, shelf land.Shelf, pairs []Pair) {
	byName := map[string]Measure{}
	for _, pair := range pairs {
		byName[pair[0].name()], byName[pair[1].name()] = pair[0], pair[1]
	}
	missing := slices.DeleteFunc(slices.Collect(maps.Keys(byName)), shelf.Has)
	parallel.For(len(missing), 1, func(i int) {
		if p, err := pl.glanceAt(ctx, byName[missing[i]].Place); err == nil {
			defer p.Close()
			_ = shelf.Put(ctx, missing[i], p.Review)
		}
	})
}

// tryPairs adds nothing for a pair that cannot be tried.
func (pl *Places) tryPairs(ctx context.Context, shelf land.Shelf, pairs []Pair, clashes map[string]bool) {
	var keys []string
	var commits [][2]string
	for _, pair := range pairs {
		both := [2]string{shelf.Commit(pair[0].name()), shelf.Commit(pair[1].name())}
		if both[0] != "" && both[1] != "" {
			keys, commits = append(keys, pair.key()), append(commits, both)
		} else if shelf.Has(pair[0].name()) && shelf.Has(pair[1].name()) {
			clashes[pair.key()] = false // its conflict with the base comes first
		}
	}
	if len(commits) == 0 {
		return
	}
	repo, err := pl.git.Find(ctx, pairs[0][0].Place.Worktree.Repo)
	if err != nil {
		return
	}
	conflicts, _ := shelf.Conflicts(ctx, pl.git, repo, pairs[0][0].Base, commits)
	for i, conflict := range conflicts {
		clashes[keys[i]] = conflict
	}
}
