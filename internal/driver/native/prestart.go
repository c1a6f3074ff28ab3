//go:build linux

package native

import (
	"runtime"
	"sync/atomic"

	"paddock/internal/guest"
	"paddock/internal/sys/userns"
)

// An init takes as long to start as the rest of a boot takes to prepare, so the
// two overlap. One that nobody takes ends with this process.
var prestarted atomic.Pointer[spawning]

type spawning struct {
	done  chan struct{}
	child *userns.Child
	err   error
}

func (Driver) Warm() {
	s := &spawning{done: make(chan struct{})}
	if prestarted.CompareAndSwap(nil, s) {
		go func() {
			defer close(s.done)
			s.child, s.err = spawnInit()
		}()
		// A boot waits longest for init, so yield: it starts on this thread at once, and we go on in another.
		runtime.Gosched()
	}
}

func spawnInit() (*userns.Child, error) {
	return spawnUnderUserCeiling(func() (*userns.Child, error) { return userns.Spawn(guest.InitRole, namespaces, guest.Env()) })
}

// takeInit returns an init that waits for its plan.
func takeInit() (*userns.Child, error) {
	s := prestarted.Swap(nil)
	if s == nil {
		return spawnInit()
	}
	<-s.done
	return s.child, s.err
}
