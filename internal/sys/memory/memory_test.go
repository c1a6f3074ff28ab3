package memory

import (
	"runtime"
	"testing"
)

var garbage []byte

func TestTrimCollectsOnlyWhenThereIsSomethingToGain(t *testing.T) {
	collections := func() uint32 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.NumForcedGC
	}
	Trim(true)
	before := collections()
	Trim(false)
	if collections() != before {
		t.Error("it collected although nothing was allocated")
	}
	garbage = make([]byte, 1<<20)
	clear(garbage)
	Trim(false)
	if collections() != before+1 {
		t.Error("it did not collect after a megabyte was allocated")
	}
}
