package userns

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/wire"
)

// A Role is a job that this binary does in place of its command line.
type Role struct {
	Name string
	Main func(parent *wire.Conn) error
}

// Become runs the role that this process was started for, and exits. In any
// other process it returns at once. Every main calls it first.
func Become(roles ...Role) {
	for _, role := range append(roles, removal.Role(), renaming.Role()) {
		if os.Args[0] != role.Name {
			continue
		}
		const parentFD = 3
		unix.CloseOnExec(parentFD)
		if err := role.Main(wire.FromFD(parentFD)); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", role.Name, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}
