package ci

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"paddock/internal/box"
	"paddock/internal/ci/workflow"
	"paddock/internal/forge"
	"paddock/internal/node"
	"paddock/internal/recipe"
)

// Paths in a run's box.
const (
	gitRoot    = "/run/dim/git"
	dimPath    = "/run/dim/bin/dim"
	scratchDir = "/workspace"
)

// interpreter reads an Order on stdin and writes a Report on stdout.
func interpreter() []string { return []string{dimPath, "ci", "interpret"} }

// engine shares the user's images, and keeps its boxes apart from those of dabs.
func (q *queue) engine(output io.Writer) (*box.Engine, error) {
	engine, err := box.Open(func(message string) { fmt.Fprintln(output, "dim:", message) })
	if err == nil {
		engine.Nodes = node.Store{Dir: filepath.Join(q.dir, "nodes")}
	}
	return engine, err
}

func (q *queue) boot(ctx context.Context, engine *box.Engine, runner Runner, order workflow.Order) (*box.Booted, error) {
	p, err := q.projects.Get(q.name)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	entry := recipe.Entry{Name: "ci", Base: q.dir, Recipe: recipe.Recipe{
		Image: &recipe.Image{Name: cmp.Or(runner.Image, recipe.ShellImage)}, Command: interpreter(), Workdir: scratchDir,
		// Files, not the Git host: there is no credential to steal, and nothing to push to.
		Sources: []recipe.Source{
			{Mount: filepath.Dir(q.host.Local(order.Repo).Dir), Path: order.Repositories, ReadOnly: true},
			{Mount: self, Path: dimPath, ReadOnly: true},
		},
		Env: map[string]string{
			"DIM_PROJECT_ID": p.ID, "DIM_PROJECT_NAME": p.Name, "DIM_GIT_BASE_URL": "file://" + order.Repositories, "GIT_TERMINAL_PROMPT": "0",
			"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "url.file://" + gitRoot + "/.insteadOf", "GIT_CONFIG_VALUE_0": forge.WorkspaceOrigin + "/",
		},
	}}
	if runner.Unenforced == "" {
		if entry.Resources, err = runner.Resources.Limits(); err != nil {
			return nil, err
		}
	}
	plan, err := box.Resolve(entry, box.Options{})
	if err == nil {
		err = engine.Check(plan)
	}
	if err != nil {
		return nil, err
	}
	return engine.Boot(ctx, plan)
}

// sweep removes the boxes that a crash left behind.
func (q *queue) sweep() {
	if err := q.removeBoxes(); err != nil {
		q.note("remove old boxes: %v", err)
	}
}

func (q *queue) removeBoxes() error {
	engine, err := q.engine(io.Discard)
	if err != nil {
		return err
	}
	nodes, err := engine.Nodes.List()
	if err != nil {
		return err
	}
	trees, err := engine.Subtrees(nodes...)
	if err != nil {
		return err
	}
	return engine.Remove(trees, box.Consent{Stop: true, Held: true, Volume: true, Purge: true}, func(box.Removal) {})
}
