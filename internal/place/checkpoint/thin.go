package checkpoint

import (
	"slices"
	"time"
)

const (
	// MostThinned is how many checkpoints stay, besides the first and the kept ones.
	MostThinned = 50
	// Newest of those are never thinned out by number.
	Newest = 20
	// MostKept is how many kept checkpoints stay for each reason.
	MostKept = 20
	// LargestStore bounds the files that the thinned checkpoints have added.
	LargestStore = 2 << 30
	// undoable checkpoints stay whatever their size, so that a rewind can be undone.
	undoable = 2
)

// thin returns the checkpoints that stay, of a list that is oldest first. The first always does,
// and so does the one with the ID spared.
func thin(all []Checkpoint, spared string) []Checkpoint {
	all = slices.Clone(all)
	keptFor := map[string]int{}
	for i := len(all) - 1; i > 0; i-- {
		if !all[i].Kept {
			continue
		}
		keptFor[all[i].Reason]++
		all[i].Kept = keptFor[all[i].Reason] <= MostKept
	}
	for {
		var loose []int
		var size int64
		for i := 1; i < len(all); i++ {
			if !all[i].Kept && all[i].ID != spared {
				loose, size = append(loose, i), size+all[i].Size
			}
		}
		var drop int
		switch {
		case size > LargestStore && len(loose) > undoable:
			drop = loose[0]
		case len(loose) > MostThinned:
			drop = leastMissed(all, loose[:len(loose)-Newest])
		default:
			return all
		}
		all = slices.Delete(all, drop, drop+1)
	}
}

// leastMissed picks the candidate whose going leaves the smallest gap for its age.
// So the checkpoints lie further apart the older they are.
func leastMissed(all []Checkpoint, candidates []int) int {
	now := all[len(all)-1].Time
	loss := func(i int) float64 {
		gap, age := all[i+1].Time.Sub(all[i-1].Time), max(now.Sub(all[i].Time), time.Second)
		return float64(gap) / float64(age)
	}
	least := candidates[0]
	for _, i := range candidates {
		if loss(i) < loss(least) {
			least = i
		}
	}
	return least
}

func sizeOf(all []Checkpoint) (size int64) {
	for _, c := range all {
		size += c.Size
	}
	return size
}
