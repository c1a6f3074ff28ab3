package recipe

import (
	"slices"
	"strings"

	"paddock/internal/sys/yamlfile"
)

// Toolchains stands in a list of tools for the common toolchains that are on the user's PATH.
const Toolchains = "toolchains"

// A Tool is a program on the user's PATH, which a box gets with all that it needs.
type Tool struct {
	Name string `json:"name"`
	// Install is the line that a user who lacks the program is told to run.
	Install string `json:"install,omitempty"`
	// Optional leaves out a program that is missing, where a recipe would else be refused.
	Optional bool     `json:"optional,omitempty"`
	Position Position `json:"-"`
}

func readTools(n *yamlfile.Node, what string) ([]Tool, error) {
	tools, err := yamlfile.ListOf(n, what, readTool)
	if err != nil {
		return nil, err
	}
	for i, tool := range tools {
		if slices.ContainsFunc(tools[:i], func(earlier Tool) bool { return earlier.Name == tool.Name }) {
			return nil, n.Items[i].Errorf("%s names %s twice: keep one", what, tool.Name)
		}
	}
	return tools, nil
}

func readTool(n *yamlfile.Node) (Tool, error) {
	tool := Tool{Position: positionOf(n)}
	var err error
	if n.Kind == yamlfile.Map {
		err = n.Fields("a tool",
			yamlfile.Into("name", &tool.Name, readLine),
			yamlfile.Into("install", &tool.Install, readLine),
			yamlfile.Into("optional", &tool.Optional, (*yamlfile.Node).Bool))
	} else {
		tool.Name, err = readLine(n, "a tool")
	}
	switch {
	case err != nil:
		return tool, err
	case tool.Name == "":
		return tool, n.Errorf("a tool needs a name, such as node")
	case strings.Contains(tool.Name, "/"):
		return tool, n.Errorf("the tool %s is a path: give a program's name and put its folder on your PATH, or mount it under sources", tool.Name)
	case strings.ContainsAny(tool.Name[:1], "-.") || strings.ContainsAny(tool.Name, " ,$"):
		return tool, n.Errorf("%q cannot name a tool: give one program's name, as you would type it", tool.Name)
	}
	return tool, nil
}
