package kube

import (
	"errors"

	"paddock/internal/driver"
)

// AgentDriver fails, since a Pod runs Linux.
func AgentDriver() (driver.Driver, error) { return nil, errors.ErrUnsupported }
