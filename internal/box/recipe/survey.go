package recipe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"paddock/internal/sys/filetree"
)

// A sign is a file, or a package that package.json depends on, with what a project that has it needs.
type sign struct {
	file, dependency string
	tools            string
	port             string // of its development server
}

func signs() []sign {
	return []sign{
		{file: "package.json", tools: "node npm"},
		{file: "pnpm-lock.yaml", tools: "pnpm"},
		{file: "yarn.lock", tools: "yarn"},
		{file: "bun.lock", tools: "bun"},
		{file: "bun.lockb", tools: "bun"},
		{file: "deno.json", tools: "deno"},
		{file: "go.mod", tools: "go"},
		{file: "Cargo.toml", tools: "cargo"},
		{file: "pyproject.toml", tools: "python3"},
		{file: "requirements.txt", tools: "python3"},
		{file: "uv.lock", tools: "uv"},
		{file: "poetry.lock", tools: "poetry"},
		{file: "manage.py", tools: "python3", port: "8000"},
		{file: "pom.xml", tools: "java mvn"},
		{file: "build.gradle", tools: "java gradle"},
		{file: "build.gradle.kts", tools: "java gradle"},
		{file: "Gemfile", tools: "ruby bundle"},
		{file: "bin/rails", port: "3000"},
		{file: "composer.json", tools: "php composer"},
		{file: "mix.exs", tools: "elixir mix"},
		{file: "CMakeLists.txt", tools: "cmake"},
		{file: "Makefile", tools: "make"},
		{file: "justfile", tools: "just"},
		{dependency: "vite", port: "5173"},
		{dependency: "next", port: "3000"},
		{dependency: "nuxt", port: "3000"},
		{dependency: "react-scripts", port: "3000"},
		{dependency: "astro", port: "4321"},
		{dependency: "@angular/cli", port: "4200"},
	}
}

// survey returns the tools and the ports that the files in a folder call for.
func survey(dir string) (tools, ports []string) {
	var manifest struct{ Dependencies, DevDependencies map[string]string }
	const largest = 1 << 20
	if text, err := filetree.ReadRegular(filepath.Join(dir, "package.json"), largest); err == nil {
		_ = json.Unmarshal(text, &manifest) // a broken one names no ports
	}
	for _, s := range signs() {
		hasFile := s.file != "" && filetree.Exists(filepath.Join(dir, s.file))
		hasDependency := s.dependency != "" && manifest.Dependencies[s.dependency]+manifest.DevDependencies[s.dependency] != ""
		if hasFile || hasDependency {
			tools = union(tools, strings.Fields(s.tools))
			ports = union(ports, strings.Fields(s.port))
		}
	}
	return tools, ports
}

// fillTask puts what a folder calls for in place of the examples in the starter's task block.
func fillTask(text, dir string) string {
	tools, ports := survey(dir)
	var present, missing []string
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err == nil {
			present = append(present, tool)
		} else {
			missing = append(missing, tool)
		}
	}
	const toolsExample = "# tools: [jq]"
	line := cmp.Or(listLine("tools", present), toolsExample)
	if len(missing) > 0 {
		line += " # the project also seems to use, but your PATH lacks: " + strings.Join(missing, ", ")
	}
	text = strings.Replace(text, toolsExample, line, 1)
	const portsExample = "# ports: [8080]"
	text = strings.Replace(text, portsExample, cmp.Or(listLine("ports", ports), portsExample), 1)
	// Only offered: an agent that is installed here runs in the shell image as it is, and may not in another.
	if file := devContainerIn(dir); file != "" {
		text = strings.Replace(text, "# image: debian:12", "# image: {devcontainer: "+file+"}", 1)
	}
	return text
}

func listLine(key string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return fmt.Sprintf("%s: [%s]", key, strings.Join(items, ", "))
}
