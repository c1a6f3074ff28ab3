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

func bundledAgentNames() (names []string) {
	files, _ := agentFiles.ReadDir("agents")
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

// bundledAgent parses one of bundledAgentNames.
func bundledAgent(name string) Recipe {
	text, err := agentFiles.ReadFile("agents/" + name + ".yaml")
	var root *yamlfile.Node
	if err == nil {
		// With no file's name, errors about the recipe point at no line.
		root, err = yamlfile.Parse("", text, yamlfile.AllowAliases)
	}
	var r Recipe
	if err == nil {
		r, err = readRecipe(root, "recipe "+name)
	}
	if err != nil {
		panic(fmt.Sprintf("the bundled recipe %s: %v", name, err))
	}
	return r
}
