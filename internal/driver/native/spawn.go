//go:build linux

package native

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"paddock/internal/guest"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
)

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWCGROUP

// An init takes as long to start as the rest of a boot takes to prepare, so the
// two overlap. This function waits for it. One that nobody takes ends with this process.
var prestarted atomic.Pointer[func() (*userns.Child, error)]

func (Driver) Warm() {
	await := sync.OnceValues(spawnInit)
	if prestarted.CompareAndSwap(nil, &await) {
		go func() { _, _ = await() }()
		// A boot waits longest for init, so yield: it starts on this thread at once, and we go on in another.
		runtime.Gosched()
	}
}

// takeInit returns an init that waits for its configuration.
func takeInit() (*userns.Child, error) {
	if await := prestarted.Swap(nil); await != nil {
		return (*await)()
	}
	return spawnInit()
}

// spawnInit starts an init whose box cannot use up the user's processes, even
// together with other boxes. A user namespace remembers its creator's RLIMIT_NPROC,
// and refuses a fork inside it while that user has more processes anywhere. The
// kernel makes an exception for root.
func spawnInit() (child *userns.Child, err error) {
	spawn := func() { child, err = userns.Spawn(guest.InitRole, namespaces, guest.Env()) }
	if userns.IsMachineRoot() {
		spawn()
		return child, err
	}
	ceiling := cgroup.UserProcessCeiling()
	guest.WithProcessLimit(ceiling, spawn)
	if errors.Is(err, unix.EAGAIN) {
		err = fmt.Errorf("you run %d processes and threads or more, and no box starts beyond that ceiling: end some, or remove a box", ceiling)
	}
	return child, err
}
