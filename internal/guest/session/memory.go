package session

import (
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

// allocatedAtTrim is how many bytes the process had allocated in all at the last trimMemory.
var allocatedAtTrim atomic.Uint64

// trimMemory gives back what output has left behind. By itself, Go would keep several megabytes for as long as the task idles.
func trimMemory(isNeeded bool) {
	const worthIt = 512 << 10
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(allocated)
	if total := allocated[0].Value.Uint64(); isNeeded || total-allocatedAtTrim.Load() > worthIt {
		allocatedAtTrim.Store(total)
		debug.FreeOSMemory()
	}
}
