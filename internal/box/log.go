package box

import (
	"paddock/internal/box/node"
	"paddock/internal/driver"
)

// detachedName is the name of the command that a box is booted with under --detach.
const detachedName = "detached"

// LogPath is where a detached command's output goes, for a box on this machine.
func LogPath(n node.Node) string { return refOf(n).Detached(detachedName).LogPath() }

func (l Live) startLogged(argv []string) error {
	_, err := l.box.Start(driver.Command{Name: detachedName, Argv: argv, Defaults: l.terminalEnv()}, driver.Streams{})
	return err
}

// Detached returns the command that a box was booted with under --detach, whether or
// not the box still runs. For any other node its methods give driver.ErrNotFound.
func (t *Targets) Detached(n node.Node) driver.Process {
	return t.Of(n).Process(refOf(n), detachedName)
}
