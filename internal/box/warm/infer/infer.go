// Package infer works out a setup for a repository that has none written.
//
// It goes by the names of files alone, since it runs at every start of a task. What depends
// on their content, or on the box's tools, is decided in the box by the scripts in steps/.
package infer

import (
	"embed"
	"fmt"
	"path"
	"slices"
	"strings"
)

//go:embed steps
var scripts embed.FS

// ExitSkipped is the exit status of a step whose tool the box lacks. That is no failure:
// the other steps still run, and the last line that this one printed is for the user.
const ExitSkipped = 86

// mostProjects keeps a collection of samples from holding up the first task for an hour.
const mostProjects = 8

// A Setup is what the files of one commit call for.
type Setup struct {
	projects []project
	// leftOut counts the projects beyond mostProjects.
	leftOut int
}

// A Step is one command. It runs at the top of the tree.
type Step struct {
	// Name is for people, as in "npm in web".
	Name string
	Argv []string
}

// From takes the paths of a commit's files. Those that IsInput knows are enough.
func From(files []string) Setup {
	found := findProjects(files)
	kept := min(len(found), mostProjects)
	return Setup{projects: found[:kept], leftOut: len(found) - kept}
}

// IsEmpty reports whether there is nothing to set up.
func (s Setup) IsEmpty() bool { return len(s.projects) == 0 }

// Steps returns a step for each project, outer ones first.
func (s Setup) Steps() []Step {
	steps := make([]Step, len(s.projects))
	for i, p := range s.projects {
		steps[i] = Step{Name: p.name(), Argv: scriptCommand(p.manager, "./"+p.dir, p.file)}
	}
	return steps
}

// scriptCommand runs one of the scripts. Paths are arguments, so they are never read as code.
func scriptCommand(name string, arguments ...string) []string {
	common, _ := scripts.ReadFile("steps/common.sh") // they are built in
	own, _ := scripts.ReadFile("steps/" + name + ".sh")
	return append([]string{"sh", "-c", string(common) + string(own), name}, arguments...)
}

// Line says what was inferred, and from what. It holds the repository's paths as they are.
func (s Setup) Line() string {
	parts := make([]string, len(s.projects))
	for i, p := range s.projects {
		parts[i] = fmt.Sprintf("%s for %s", p.manager, p.path())
	}
	if s.leftOut > 0 {
		parts = append(parts, fmt.Sprintf("and not %d more, as %d is the limit", s.leftOut, mostProjects))
	}
	return fmt.Sprintf("inferred setup: %s (setup: false turns it off)", strings.Join(parts, ", "))
}

// Env returns the variables of a box that starts from the result, given where it has the tree
// and where its command starts. They go before the recipe's own.
func (s Setup) Env(tree, workdir string) []string {
	env := s.pythonEnv(tree, workdir)
	if slices.ContainsFunc(s.projects, func(p project) bool { return p.language == node }) {
		// In a new home npm would look for a newer npm, which takes a fifth of a second in each task.
		env = append(env, "npm_config_update_notifier=false")
	}
	return env
}

func (s Setup) pythonEnv(tree, workdir string) []string {
	pythons := slices.DeleteFunc(slices.Clone(s.projects), func(p project) bool { return p.language != python })
	if len(pythons) == 0 {
		return nil
	}
	chosen := pythons[0]
	for _, p := range pythons {
		if strings.HasPrefix(workdir+"/", path.Join(tree, p.dir)+"/") {
			chosen = p
		}
	}
	programs := path.Join(tree, chosen.dir, ".venv/bin")
	if strings.Contains(programs, ":") {
		return nil // no PATH could name it
	}
	env := []string{"PATH=" + programs + ":$PATH"}
	if chosen.manager == "uv" {
		env = append(env, "UV_LINK_MODE=copy") // its cache and the tree are on two filesystems
	}
	return env
}
