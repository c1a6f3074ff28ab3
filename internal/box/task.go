package box

import (
	"path/filepath"

	"paddock/internal/box/node"
)

// taskSpace is the folder in a task's place for what outlasts its boxes. It goes
// to the trash with the place's files.
const taskSpace node.Space = "task"

// TaskDir returns that folder, given a task's place or its box. For any other
// node it is empty. A box sees only the parts of it that are mounted for its agent.
func TaskDir(n node.Node) string {
	switch {
	case n.Task != nil:
		return n.Path(taskSpace)
	case n.OfTask:
		return filepath.Join(filepath.Dir(n.Folder), n.Parent, string(taskSpace))
	}
	return ""
}
