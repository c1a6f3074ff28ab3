package plan

import "paddock/internal/box/recipe"

// addTools asks for the programs of the host that a project names.
func (g *grants) addTools(tools []recipe.Tool) {
	for _, tool := range tools {
		g.add(toolGrant(tool))
	}
}

func toolGrant(tool recipe.Tool) string {
	if tool.Name == recipe.Toolchains {
		return "read the common toolchains on your PATH"
	}
	return "read your program " + tool.Name + ", with what it needs"
}

// PackageHosts are the hosts that the word packages stands for in an allow-list.
func (p *Plan) PackageHosts() []string { return nil }
