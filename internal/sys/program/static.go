package program

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// CheckStatic refuses a use that needs a static build, such as running this
// program in an image or on another machine, if it is linked to the C library.
// Go links it so whenever cgo is enabled, and no setting of a module prevents that.
func CheckStatic(use string) error {
	const loaderBase = 7 // AT_BASE, which is zero unless a dynamic loader started us
	vector, _ := unix.Auxv()
	if slices.ContainsFunc(vector, func(entry [2]uintptr) bool { return entry[0] == loaderBase && entry[1] != 0 }) {
		return fmt.Errorf("%s needs a static build of this program, and this one is linked to the C library: rebuild it with `make`, or with CGO_ENABLED=0", use)
	}
	return nil
}
