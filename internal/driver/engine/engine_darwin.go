package engine

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
)

// A macOS binary cannot run in a container, so it can be neither a box's init nor
// its relay. Callers test onLinux, and never reach the stubs in this file.
const onLinux = false

// machineMemory is in bytes, and 0 if unknown.
func machineMemory() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return size
}

// Roles lists the jobs for which the driver starts this binary again.
func Roles(job driver.CompanionJob) []userns.Role {
	return []userns.Role{sessionRole(), companionRole(job)}
}

func initDriver() driver.Driver                            { return nil }
func (Driver) openWithInit(driver.Ref) (driver.Box, error) { return nil, checkGuest() }
func checkGuest() error                                    { return errors.ErrUnsupported }
func (Driver) bootWithInit(context.Context, driver.Spec, cgroup.Limits) (driver.Booted, error) {
	return nil, checkGuest()
}
func (*shellMachine) startRelay(context.Context, driver.Spec, string) error { return checkGuest() }
