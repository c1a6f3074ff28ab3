package engine

import (
	"context"
	"errors"

	"paddock/internal/driver"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
)

// A macOS binary cannot run in a container, so there is neither a guest nor a
// relay, and onLinux keeps every caller from what follows it.
const (
	onLinux      = false
	relayProgram = ""
)

// Roles lists the jobs for which the driver starts this binary again.
func Roles(job driver.CompanionJob) []userns.Role { return []userns.Role{companionRole(job)} }

func guests() driver.Driver                             { return nil }
func (Driver) openGuest(driver.Ref) (driver.Box, error) { return nil, checkGuest() }
func checkGuest() error                                 { return errors.ErrUnsupported }
func proxyEnv(policy.Policy) []string                   { return nil }
func (Driver) bootGuest(context.Context, driver.Spec, cgroup.Limits) (driver.Booted, error) {
	return nil, checkGuest()
}
func (*shellMachine) startRelay(context.Context, driver.Spec, string) error { return checkGuest() }
func (m *shellMachine) withRelay() driver.Booted                            { return m }
func (b shellBox) withRelay() driver.Box                                    { return b }
