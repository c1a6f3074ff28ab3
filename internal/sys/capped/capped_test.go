package capped

import (
	"io"
	"slices"
	"testing"
)

func TestEndsDoNotDependOnHowTextIsSplit(t *testing.T) {
	const text = "0123456789"
	for limit := range len(text) + 2 {
		for size := 1; size <= len(text); size++ {
			head, tail := &Head{Limit: limit}, &Tail{Limit: limit}
			for piece := range slices.Chunk([]byte(text), size) {
				if _, err := io.MultiWriter(head, tail).Write(piece); err != nil {
					t.Fatal(err)
				}
			}
			kept := min(limit, len(text))
			if string(head.Data) != text[:kept] || tail.String() != text[len(text)-kept:] {
				t.Errorf("limit %d, pieces of %d: kept %q and %q", limit, size, head.Data, tail)
			}
		}
	}
}
