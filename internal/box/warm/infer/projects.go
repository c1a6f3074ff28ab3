package infer

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// A language has at most one project in a folder, since its managers would undo each other's work.
type language int

const (
	node language = iota
	python
	golang
	rust
	java
)

// A sign is a file that makes a project of its folder.
type sign struct {
	file     string
	language language
	// manager names the script in steps/. It is empty for one that is not inferred.
	manager string
	// beside is a file that the folder must also have.
	beside string
	// outermost says that inside another project of the language, the folder is a member of that one.
	outermost bool
}

// signs are in order of precedence. A lock file of npm beside another is usually a leftover.
func signs() []sign {
	return []sign{
		{file: "pnpm-lock.yaml", language: node, manager: "pnpm", beside: "package.json"},
		{file: "bun.lock", language: node, manager: "bun", beside: "package.json"},
		{file: "bun.lockb", language: node, manager: "bun", beside: "package.json"},
		{file: "yarn.lock", language: node, manager: "yarn", beside: "package.json"},
		{file: "npm-shrinkwrap.json", language: node, manager: "npm", beside: "package.json"},
		{file: "package-lock.json", language: node, manager: "npm", beside: "package.json"},
		{file: "uv.lock", language: python, manager: "uv", beside: "pyproject.toml"},
		// pip would install other versions than these lock.
		{file: "poetry.lock", language: python},
		{file: "pdm.lock", language: python},
		{file: "Pipfile.lock", language: python},
		{file: "requirements.txt", language: python, manager: "pip", outermost: true},
		{file: "pyproject.toml", language: python, manager: "pip", outermost: true},
		{file: "setup.py", language: python, manager: "pip", outermost: true},
		{file: "go.mod", language: golang, manager: "go"},
		{file: "Cargo.lock", language: rust, manager: "cargo", beside: "Cargo.toml"},
		{file: "Cargo.toml", language: rust, manager: "cargo", outermost: true},
		{file: "pom.xml", language: java, manager: "maven", outermost: true},
		{file: "settings.gradle.kts", language: java, manager: "gradle", outermost: true},
		{file: "settings.gradle", language: java, manager: "gradle", outermost: true},
		{file: "build.gradle.kts", language: java, manager: "gradle", outermost: true},
		{file: "build.gradle", language: java, manager: "gradle", outermost: true},
	}
}

// A project is a folder that one manager sets up.
type project struct {
	sign
	dir string // "." for the top
}

func (p project) path() string { return path.Join(p.dir, p.file) }

func (p project) name() string {
	if p.dir == "." {
		return p.manager
	}
	return p.manager + " in " + p.dir
}

// findProjects returns outer projects before inner ones.
func findProjects(files []string) []project {
	namesIn := map[string][]string{}
	for _, file := range files {
		if IsInput(file) && mayHoldProject(path.Dir(file)) {
			namesIn[path.Dir(file)] = append(namesIn[path.Dir(file)], path.Base(file))
		}
	}
	outerFirst := func(a, b string) int { return cmp.Or(depth(a)-depth(b), strings.Compare(a, b)) }
	var found []project
	for _, dir := range slices.SortedFunc(maps.Keys(namesIn), outerFirst) {
		for _, s := range signs() {
			isThere := slices.Contains(namesIn[dir], s.file) && (s.beside == "" || slices.Contains(namesIn[dir], s.beside))
			candidate := project{s, dir}
			if isThere && !slices.ContainsFunc(found, candidate.isCoveredBy) {
				found = append(found, candidate)
			}
		}
	}
	return slices.DeleteFunc(found, func(p project) bool { return p.manager == "" })
}

func (p project) isCoveredBy(other project) bool {
	isInside := other.dir == "." || strings.HasPrefix(p.dir, other.dir+"/")
	return p.language == other.language && (p.dir == other.dir || p.outermost && isInside)
}

func depth(dir string) int {
	if dir == "." {
		return 0
	}
	return strings.Count(dir, "/") + 1
}

// mayHoldProject leaves out the folders whose lock files are not the repository's own, or not what its tests need.
func mayHoldProject(dir string) bool {
	const deepest = 2
	const aside = "node_modules vendor third_party third-party testdata fixtures test tests " +
		"example examples sample samples template templates doc docs bench benches benchmarks fuzz"
	if dir == "." {
		return true
	}
	isAside := func(name string) bool {
		return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || isListed(name, aside)
	}
	return depth(dir) <= deepest && !slices.ContainsFunc(strings.Split(dir, "/"), isAside)
}
