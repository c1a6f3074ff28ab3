// Package memory keeps small the processes that last as long as a box. By itself, Go
// lets several megabytes of garbage gather, and keeps them for as long as a box idles.
package memory

import (
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// allocatedAtTrim is how many bytes the process had allocated in all at the last trim.
var allocatedAtTrim atomic.Uint64

// Trim gives unused memory back to the system, if that is needed or much has been allocated since the last time.
func Trim(isNeeded bool) {
	const worthIt = 256 << 10
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(allocated)
	if total := allocated[0].Value.Uint64(); isNeeded || total-allocatedAtTrim.Load() > worthIt {
		allocatedAtTrim.Store(total)
		debug.FreeOSMemory()
	}
}

// KeepTrimmed calls Trim every few seconds, until stop is called.
func KeepTrimmed() (stop func()) {
	ticker, stopped := time.NewTicker(4*time.Second), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				Trim(false)
			case <-stopped:
				return
			}
		}
	}()
	return sync.OnceFunc(func() { close(stopped) })
}
