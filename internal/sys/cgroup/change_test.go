package cgroup

import (
	"testing"

	"pgregory.net/rapid"
)

func TestSpelledLimitsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := Limits{
			CPUs:   rapid.Float64Range(leastCPUs, mostCPUs).Draw(t, "cpus"),
			Memory: rapid.Int64Range(leastMemory, 1<<30).Draw(t, "memory") << rapid.IntRange(0, 20).Draw(t, "shift"),
			Pids:   rapid.Int64Range(0, mostPids).Draw(t, "pids"),
		}
		if got, err := limits.Spell().Parse(); err != nil || got != limits {
			t.Fatalf("%+v, spelled %+v, reads as %+v: %v", limits, limits.Spell(), got, err)
		}
	})
}
