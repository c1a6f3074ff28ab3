//go:build linux

package native

import (
	"fmt"

	"paddock/internal/driver"
	"paddock/internal/sys/userns"
)

// checkNesting says why a box that is kept under dir cannot run the engine.
func checkNesting(engine driver.NestedEngine, dir string) error {
	if engine.IsEngine() && !userns.HasRange() {
		return fmt.Errorf("a nested engine needs several users, but %w", userns.ErrNoRange)
	}
	if userns.IsMachineRoot() {
		return checkOwnIDs(dir)
	}
	return nil
}
