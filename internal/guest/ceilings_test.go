//go:build linux

package guest

import (
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
)

// A thread that the runtime has asked for, and that appears only after the box's
// limit is set, would take one of the commands' places.
func TestNoThreadComesAfterTheSpareOnes(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // as init has
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for round := range 500 {
		endIdleThreads()
		keepSpareThreads()
		atOnce := threads(t)
		time.Sleep(2 * time.Millisecond)
		for _, thread := range threads(t) {
			if !slices.Contains(atOnce, thread) {
				t.Fatalf("in round %d, thread %s came late", round, thread)
			}
		}
	}
}

// endIdleThreads makes the runtime start from few threads again.
func endIdleThreads() {
	var locked, ended sync.WaitGroup
	locked.Add(24)
	for range 24 {
		ended.Go(func() {
			runtime.LockOSThread() // for good: the thread ends with the goroutine
			locked.Done()
			locked.Wait()
		})
	}
	ended.Wait()
}

func threads(t *testing.T) []string {
	folder, err := os.Open("/proc/self/task")
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	return names
}
