package box

import (
	"context"

	"paddock/internal/change/land"
	"paddock/internal/sys/state"
)

// mostNewPairs bounds the merges of one listing. The next listing goes on with the rest.
const mostNewPairs = 200

// A Pair is two pieces of work that MayClash.
type Pair [2]Measure

func (p Pair) key() string {
	return min(p[0].Version, p[1].Version) + max(p[0].Version, p[1].Version) + p[0].Base
}

// Clashing returns, for a listing, those pairs of one repository of which only one could land.
func (pl *Places) Clashing(ctx context.Context, pairs []Pair) (clashing []Pair) {
	if len(pairs) == 0 {
		return nil
	}
	cache := pl.git.CachePath(pairs[0][0].Place.Worktree.Repo, "clashes")
	before, _ := state.ReadJSON[map[string]bool](cache)
	known := map[string]bool{}
	var unknown []Pair
	for _, pair := range pairs {
		if clashes, isKnown := before[pair.key()]; isKnown {
			known[pair.key()] = clashes
		} else if len(unknown) < mostNewPairs {
			unknown = append(unknown, pair)
		}
	}
	if len(unknown) > 0 {
		pl.tryPairs(ctx, unknown, known)
		writeCache(cache, known)
	}
	for _, pair := range pairs {
		if known[pair.key()] {
			clashing = append(clashing, pair)
		}
	}
	return clashing
}

// tryPairs adds nothing for a pair that cannot be read.
func (pl *Places) tryPairs(ctx context.Context, pairs []Pair, clashes map[string]bool) {
	byName := map[string]*land.Review{}
	var reviews []*land.Review
	for _, pair := range pairs {
		for _, m := range pair {
			if _, tried := byName[m.Place.ID]; tried {
				continue
			}
			p, err := pl.glanceAt(ctx, m.Place)
			if byName[m.Place.ID] = nil; err == nil {
				defer p.Close()
				byName[m.Place.ID], reviews = p.Review, append(reviews, p.Review)
			}
		}
	}
	if len(reviews) == 0 {
		return
	}
	trials, err := pl.NewTrials(reviews)
	if err != nil {
		return
	}
	defer trials.Close()
	for _, pair := range pairs {
		first, second := byName[pair[0].Place.ID], byName[pair[1].Place.ID]
		if first == nil || second == nil {
			continue
		}
		if clash, err := trials.Clash(ctx, first, second); err == nil {
			clashes[pair.key()] = clash
		}
	}
}
