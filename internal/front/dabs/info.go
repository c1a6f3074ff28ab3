package dabs

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/front/term"
	"paddock/internal/sys/cgroup"
)

type infoJSON struct {
	nodeJSON
	Appended []string `json:"appended,omitempty"`
	// Detached is "running" or "ended" for a box booted with --detach.
	Detached   string         `json:"detached,omitempty"`
	RecipeSpec *recipe.Recipe `json:"recipeSpec,omitempty"`
	RecipeNote string         `json:"recipeNote,omitempty"`
	Usage      cgroup.Usage   `json:"usage,omitzero"`
}

func (a *app) infoCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "info [flags] <node>", Short: "Show one node in full", Args: takes(1, 1),
		RunE: a.withEngine(func(ctx context.Context, args []string) error {
			n, err := a.engine.Nodes.Find(args[0])
			if err != nil {
				return err
			}
			info := a.gatherInfo(ctx, n)
			if asJSON {
				return term.JSON(a.Out, info)
			}
			return a.printInfo(info)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print it as JSON")
	return command
}

func (a *app) gatherInfo(ctx context.Context, n node.Node) infoJSON {
	if n.Damage != nil {
		a.tell("dabs: warning: %v\n", n.Damage)
	}
	trees := []*box.Tree{a.engine.Inspect(n)}
	a.engine.LookAtWorktrees(ctx, trees)
	info := infoJSON{nodeJSON: describeTrees(ctx, trees)[0], Appended: n.Extra, Usage: a.engine.Usage(n)}
	if running, err := a.engine.IsLogging(ctx, n); err == nil {
		if info.Detached = "ended"; running {
			info.Detached = "running"
		}
	}
	if n.Recipe == "" || (json.Unmarshal(n.RecipeSpec, &info.RecipeSpec) == nil && info.RecipeSpec != nil) {
		return info
	}
	info.RecipeSpec, info.RecipeNote = nil, "no snapshot, and the name is unknown here"
	if registry, err := a.engine.Recipes(); err == nil {
		if entry, err := registry.Find(n.Recipe); err == nil {
			info.RecipeSpec, info.RecipeNote = &entry.Recipe, "no snapshot; this is its current definition"
		}
	}
	return info
}

func (a *app) printInfo(info infoJSON) error {
	table := term.NewTable()
	row := func(label, value string) {
		if value != "" {
			table.Row(label+":", value)
		}
	}
	row("id", info.ID)
	row("kind", kindLabel(info.nodeJSON))
	row("state", info.State)
	row("git", info.Git)
	row("parent", info.Parent)
	if !info.Created.IsZero() {
		row("created", info.Created.Local().Format(time.DateTime))
	}
	row("location", info.Location)
	row("server", info.Server)
	row("instance", info.Instance)
	row("appended", term.Quote(info.Appended...))
	row("detached", info.Detached)
	describeUsage(row, info.Usage)
	for _, space := range node.Spaces() {
		if slices.Contains(info.Holds, space) {
			row(string(space), "holds files")
		} else {
			row(string(space), "empty")
		}
	}
	if info.RecipeNote != "" {
		info.Recipe += " (" + info.RecipeNote + ")"
	}
	row("recipe", info.Recipe)
	if info.RecipeSpec != nil {
		describeRecipe(table, *info.RecipeSpec)
	}
	return table.Print(a.Out)
}
