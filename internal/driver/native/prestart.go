//go:build linux

package native

import (
	"runtime"
	"sync/atomic"

	"paddock/internal/guest"
	"paddock/internal/sys/userns"
)

// An init takes as long to start as the rest of a boot takes to prepare, so the
// two overlap. A spare that nobody takes ends with this process.
var spare atomic.Pointer[spawning]

type spawning struct {
	done  chan struct{}
	child *userns.Child
	err   error
}

// Warm implements driver.Driver.
func (Driver) Warm() {
	if s := (&spawning{done: make(chan struct{})}); spare.CompareAndSwap(nil, s) {
		go func() {
			defer close(s.done)
			s.child, s.err = spawnInit()
		}()
		// A boot waits longest for init, so it gets this thread, and we go on in the next.
		runtime.Gosched()
	}
}

func spawnInit() (*userns.Child, error) {
	return spawnUnderUserCeiling(func() (*userns.Child, error) { return userns.Spawn(guest.InitRole, namespaces, guest.Env()) })
}

// takeInit returns an init that waits for its plan.
func takeInit() (*userns.Child, error) {
	s := spare.Swap(nil)
	if s == nil {
		return spawnInit()
	}
	<-s.done
	return s.child, s.err
}
