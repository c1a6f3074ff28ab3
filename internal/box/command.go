package box

import (
	"os"
	"path/filepath"
	"strings"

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

// DeleteCommand deletes the log and status of a command that has ended, if they lie on this machine.
func DeleteCommand(n node.Node, name string) {
	ref := refOf(n)
	for _, dir := range []string{ref.Dir, ref.LogDir} {
		entries, _ := os.ReadDir(dir) // what stays goes with the node
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), name+".") {
				_ = os.Remove(filepath.Join(dir, entry.Name()))
			}
		}
	}
}
