package checkpoint

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

func has(all []Checkpoint, id string) bool {
	return slices.ContainsFunc(all, func(c Checkpoint) bool { return c.ID == id })
}

// TestThinning adds checkpoints of random times, sizes and kinds, and checks the stated limits after each.
func TestThinning(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		now, large := time.Unix(0, 0), seed%3 == 0
		var all, ever []Checkpoint
		for i := 1; i <= 300; i++ {
			now = now.Add(time.Duration(random.IntN(600)-20) * time.Second) // a clock may be set back
			c := Checkpoint{ID: strconv.Itoa(i), Time: now, Kept: i > 1 && random.IntN(4) == 0, Reason: strconv.Itoa(random.IntN(2))}
			if large {
				c.Size = random.Int64N(LargestSave)
			}
			spared := ""
			if len(all) > 0 && random.IntN(5) == 0 {
				spared = all[random.IntN(len(all))].ID
			}
			all, ever = thin(append(all, c), spared), append(ever, c)
			if problem := brokenLimit(all, ever, spared, large); problem != "" {
				t.Fatalf("seed %d, checkpoint %d: %s", seed, i, problem)
			}
		}
	}
}

func brokenLimit(all, ever []Checkpoint, spared string, large bool) string {
	loose := slices.DeleteFunc(slices.Clone(all[1:]), func(c Checkpoint) bool { return c.Kept || c.ID == spared })
	switch {
	case all[0].ID != firstID:
		return "the first is gone"
	case spared != "" && !has(all, spared):
		return "the one in use is gone"
	case len(loose) > MostThinned:
		return "too many stay"
	case len(loose) > undoable && sizeOf(loose) > LargestStore:
		return "those that stay are too large"
	case !slices.IsSortedFunc(all, func(a, b Checkpoint) int { return cmp.Or(len(a.ID)-len(b.ID), cmp.Compare(a.ID, b.ID)) }):
		return "they are out of order"
	}
	newest := Newest
	if large {
		newest = undoable
	}
	kept := map[string]int{}
	for age, c := range slices.Backward(ever) {
		if c.Kept {
			kept[c.Reason]++
		}
		if (len(ever)-age <= newest || c.Kept && kept[c.Reason] <= MostKept) && !has(all, c.ID) {
			return c.ID + " is gone"
		}
	}
	if len(all) > 2+MostThinned+2*MostKept {
		return "too many are kept"
	}
	return ""
}

// A day of one checkpoint a minute leaves some in every part of it.
func TestThinningSpreads(t *testing.T) {
	var all []Checkpoint
	const day = 24 * 60
	for i := range day {
		all = thin(append(all, Checkpoint{ID: strconv.Itoa(i + 1), Time: time.Unix(int64(60*i), 0)}), "")
	}
	now := all[len(all)-1].Time
	for i := 1; i < len(all); i++ {
		if gap, age := all[i].Time.Sub(all[i-1].Time), now.Sub(all[i-1].Time); gap > max(age/2, time.Minute) {
			t.Errorf("a gap of %s follows the checkpoint that is %s old", gap, age)
		}
	}
}
