// Package parallel spreads a loop over every core.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For calls work with each index below count. Each core takes batch indexes at
// a time. A loop of one batch starts no goroutine.
func For(count, batch int, work func(i int)) {
	var next atomic.Int64
	drain := func() {
		for end := 0; end < count; {
			end = int(next.Add(int64(batch)))
			for i := end - batch; i < min(end, count); i++ {
				work(i)
			}
		}
	}
	var group sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)-1, (count-1)/batch) {
		group.Go(drain)
	}
	drain()
	group.Wait()
}
