package main

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"paddock/internal/place/nexttree"
	"paddock/test/harness"
	"paddock/test/projects"
)

// A testedProject is a sample of package projects, with the commands of one package manager.
type testedProject struct {
	name, sample string
	// install is run once on the host, and test on both sides.
	install, test string
}

func testedProjects() []testedProject {
	return []testedProject{
		{"npm", "node", "npm install", "npm test"},
		{"pnpm", "node", "pnpm install", "pnpm test"},
		{"go", "go", "go mod tidy", "go test -count=1 ./..."},
		{"pip", "python", "python3 -m venv .venv; .venv/bin/pip install -e .", ".venv/bin/python -m unittest discover tests"},
		{"cargo", "rust", "cargo fetch", "cargo test"},
	}
}

// benchFirstTest times a task with an inferred setup, from dabs run to the end of its tests.
func benchFirstTest() (err error) {
	const modules = 2000
	registry := projects.NewRegistry(modules)
	defer registry.Close()
	home := os.Getenv("HOME")
	defer func() { err = errors.Join(err, harness.RemoveNodes(home)) }()
	defer restoreEnv(os.Environ())
	if err := useOwnTools(); err != nil {
		return err
	}
	const recipes = `recipes: {job: {image: shell, command: [sh, -ec], user: agent, tools: [toolchains], egress: none, sources: [{worktree: ., path: /work}]}}`
	if err := errors.Join(registry.Write("home", home), shellStep("mkdir -p ~/.dabs; echo '"+recipes+"' >~/.dabs/recipes.yaml")()); err != nil {
		return err
	}
	for _, p := range testedProjects() {
		if err := errors.Join(registry.Write(p.sample, p.name), os.Chdir(p.name)); err != nil {
			return err
		}
		if err := errors.Join(p.run(), nexttree.Clear(treeStore()), os.Chdir("..")); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return nil
}

// useOwnTools keeps the machine's caches and registries out, and its programs in.
func useOwnTools() error {
	goroot, err := output("go", "env", "GOROOT")
	if err != nil {
		return err
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, start := range []string{"GO", "NPM_", "PIP_", "CARGO_", "XDG_"} {
			if strings.HasPrefix(strings.ToUpper(name), start) {
				_ = os.Unsetenv(name)
			}
		}
	}
	account, err := user.Current()
	if err != nil {
		return err
	}
	dabs, _, _ := strings.Cut(os.Getenv("PATH"), ":")
	// .ci/install puts pnpm there. Debian's cargo is too old for the registry, so rustup's comes first.
	folders := []string{dabs, goroot + "/bin", "/opt/paddock-npm/node_modules/.bin", account.HomeDir + "/.cargo/bin", "/usr/bin", "/bin"}
	return errors.Join(os.Setenv("PATH", strings.Join(folders, ":")), os.Setenv("RUSTUP_HOME", account.HomeDir+"/.rustup"))
}

func (p testedProject) run() error {
	const commit = "; printf '%s\\n' node_modules target .venv '*.egg-info' __pycache__ >.gitignore; git init -q; git add .; git commit -qm all"
	if err := shellStep("exec >/dev/null 2>&1; " + p.install + "; " + p.test + commit)(); err != nil {
		return err
	}
	ours := step{run: command("dabs", "run", "job", p.test, "--name", "t"), after: inOrder(command("dabs", "rm", "t", "-y", "--purge"), settleIfLarge)}
	if _, err := ours.time(); err != nil {
		return err
	}
	return compare("first test with "+p.name+" / a second run on the host", 9, ours, step{run: shellStep(p.test)}, 1.25)
}

// settleIfLarge is settle for a repository that may be too small for a next tree.
func settleIfLarge() error {
	if prepared, _ := filepath.Glob(filepath.Join(os.Getenv("HOME"), ".dabs", "next", "*")); len(prepared) > 0 {
		return settle()
	}
	return command("sync", "-f", ".")()
}
