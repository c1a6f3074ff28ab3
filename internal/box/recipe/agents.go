package recipe

import (
	"embed"
	"fmt"
	"strings"

	"paddock/internal/sys/yamlfile"
)

// agentFiles has the recipe of each bundled agent. One is parsed only when it
// is asked for, so that no other recipe's boot pays for it.
//
//go:embed agents/*.yaml
var agentFiles embed.FS

func unreadAgents() (entries []Entry) {
	files, _ := agentFiles.ReadDir("agents")
	for _, file := range files {
		entries = append(entries, Entry{Name: strings.TrimSuffix(file.Name(), ".yaml"), Layer: Bundled, unread: true})
	}
	return entries
}

// BundledAgent returns the bundled recipe of the agent that has this name.
func BundledAgent(name string) (Entry, bool) {
	for _, entry := range unreadAgents() {
		if entry.Name == name {
			return entry.read(), true
		}
	}
	return Entry{}, false
}

// read returns the entry with its Recipe.
func (e Entry) read() Entry {
	if !e.unread {
		return e
	}
	text, err := agentFiles.ReadFile("agents/" + e.Name + ".yaml")
	var root *yamlfile.Node
	if err == nil {
		// With no file's name, errors about the recipe point at no line.
		root, err = yamlfile.Parse("", text, yamlfile.AllowAliases)
	}
	if err == nil {
		e.Recipe, err = readRecipe(root, "recipe "+e.Name)
	}
	if err != nil {
		panic(fmt.Sprintf("the bundled recipe %s: %v", e.Name, err))
	}
	e.unread = false
	return e
}
