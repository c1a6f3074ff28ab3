//go:build linux

package native

import (
	"path/filepath"
	"runtime"
	"sync"

	"paddock/internal/cgroup"
	"paddock/internal/driver"
)

func cgroupRecord(ref driver.Ref) string { return filepath.Join(ref.Dir, "cgroup.json") }

// Usage implements driver.Metered.
func (c client) Usage() (cgroup.Usage, error) { return cgroup.Measure(cgroupRecord(c.ref)) }

// SetLimits implements driver.Resizable.
func (c client) SetLimits(limits cgroup.Limits) error {
	return cgroup.Change(cgroupRecord(c.ref), limits)
}

// keepSpareThreads leaves init with idle threads. Once a box has used up its
// processes, the Go runtime could make no more, and would take the box down.
func keepSpareThreads() {
	const spare = 16
	var held, released sync.WaitGroup
	held.Add(spare)
	for range spare {
		released.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			held.Wait()
		})
	}
	released.Wait()
}
