package native

import (
	"context"
	"errors"

	"paddock/internal/driver"
	"paddock/internal/sys/userns"
)

// On macOS the package has only its names, and no box ever runs. The other
// files carry the build tag linux.

func checkNesting(driver.NestedEngine, string) error { return errors.ErrUnsupported }
func Roles(driver.CompanionJob) []userns.Role        { return nil }

func (Driver) ChangesDir(driver.Ref) string        { return "" }
func (Driver) Open(driver.Ref) (driver.Box, error) { return nil, driver.ErrGone }
func (Driver) Alive(driver.Ref) (bool, error)      { return false, nil }
func (Driver) Stop(driver.Ref) error               { return nil }
func (Driver) Remove(driver.Ref) error             { return nil }

func (Driver) Boot(context.Context, driver.Spec) (driver.Booted, error) {
	return nil, errors.New("native boxes need Linux: choose the target docker, podman or apple")
}
