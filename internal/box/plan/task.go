package plan

import (
	"paddock/internal/box/node"
	"paddock/internal/driver"
)

// A Task is what a boot needs to know of the task that it is for.
type Task struct {
	Name string
	node.TaskRecord
	// From and Branch are those of a new task's worktree. Either may be empty.
	From, Branch string
	// Size is that of the command's terminal, and Signs tell an agent's status.
	Size  driver.Size
	Signs *driver.Signs
}
