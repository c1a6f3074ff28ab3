//go:build linux

package guest

import (
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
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

// endIdleThreads makes the runtime start from few threads again. It waits until they
// are gone, since a listing of /proc can skip a living thread while another one ends.
func endIdleThreads() {
	const count = 24
	ending := make(chan int, count)
	var locked sync.WaitGroup
	locked.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread() // for good: the thread ends with the goroutine
			locked.Done()
			locked.Wait()
			ending <- unix.Gettid()
		}()
	}
	self := os.Getpid()
	for range count {
		thread := <-ending
		// The runtime parks the main thread, and never ends it.
		for thread != self && unix.Tgkill(self, thread, 0) == nil {
			time.Sleep(50 * time.Microsecond)
		}
	}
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
