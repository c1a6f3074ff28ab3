//go:build linux

package native

import (
	"fmt"

	"paddock/internal/driver"
	"paddock/internal/sys/program"
	"paddock/internal/sys/userns"
)

// checkNesting says why a box that is kept under dir cannot run the engine.
func checkNesting(engine driver.NestedEngine, dir string) error {
	// Init must move all its threads to another network, which Go cannot do with cgo.
	if err := program.CheckStatic("`nested`"); err != nil {
		return err
	}
	if engine.IsEngine() && !userns.HasRange() {
		return fmt.Errorf("a nested engine needs several users, but %w", userns.ErrNoRange)
	}
	if userns.IsMachineRoot() {
		return checkDedicatedIDs(dir)
	}
	return nil
}
