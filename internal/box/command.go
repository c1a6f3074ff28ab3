package box

import (
	"paddock/internal/box/node"
	"paddock/internal/driver"
)

// Start starts a named command that needs no client. Targets.Command finds it again.
func (l Live) Start(command driver.Command) (driver.Process, error) {
	command.Defaults = l.terminalEnv()
	return l.box.Start(command, driver.Streams{})
}

// Command is Detached for a command of any name.
func (t *Targets) Command(n node.Node, name string) driver.Process {
	return t.Of(n).Process(refOf(n), name)
}

// IsGone reports whether a node's box is known not to run.
func (b *Boxes) IsGone(n node.Node) bool { return b.state(n) == StateGone }
