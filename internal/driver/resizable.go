package driver

import "paddock/internal/sys/cgroup"

// Resizable is a Box whose limits can change while it runs.
type Resizable interface {
	// SetLimits changes those that are not zero, all of them or none.
	SetLimits(cgroup.Limits) error
}
