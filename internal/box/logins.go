package box

import (
	"path"
	"strings"

	"paddock/internal/box/login"
	"paddock/internal/box/node"
)

// Logout forgets an agent's kept login, and takes it from every box.
func (e *Engine) Logout(agent string) error {
	ids, err := e.Nodes.IDs()
	if err != nil {
		return err
	}
	var folders []string
	for _, id := range ids {
		folders = append(folders, e.Nodes.Folder(id))
	}
	return login.In(e.Dir).Forget(agent, folders)
}

// loginFileOf returns where in a task's AgentFolder its box has a copy of the kept login, if it can have one.
func loginFileOf(task node.Node) string {
	entry, recorded := recordedRecipe(task, "")
	if !recorded || entry.Agent == nil || entry.Agent.Login == nil {
		return ""
	}
	return path.Join(entry.AgentName(), strings.TrimPrefix(entry.Agent.Login.File, "~/"))
}
