// Package notify tells the user when a task needs them.
package notify

import (
	"paddock/internal/box"
	"paddock/internal/box/node"
)

// Follow has the user told of changes in the detached command of a box.
func Follow(engine *box.Engine, name string, n node.Node) {}

// Forget ends the notifications of a box.
func Forget(n node.Node) {}
