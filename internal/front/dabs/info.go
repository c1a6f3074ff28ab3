package dabs

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/recipe"
	"paddock/internal/front/command"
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
	cmd := a.command("info [flags] <node>", "Show one node in full", func(args []string) error {
		n, err := a.engine.Nodes.Find(args[0])
		if err != nil {
			return err
		}
		info := a.gatherInfo(n)
		if a.JSON {
			return command.WriteJSON(a.Out, info)
		}
		return a.printInfo(info)
	})
	return a.JSONFlag(cmd, "print it as JSON")
}

func (a *app) gatherInfo(n node.Node) infoJSON {
	if n.Damage != nil {
		a.Logf("warning: %v", n.Damage)
	}
	trees := []*box.Tree{a.engine.Inspect(n)}
	a.engine.LookAtWorktrees(a.Ctx, trees)
	info := infoJSON{nodeJSON: describeTrees(a.Ctx, trees)[0], Appended: n.Extra, Usage: a.engine.Usage(n)}
	if running, err := a.engine.IsLogging(a.Ctx, n); err == nil {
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
	table.Field("id", info.ID)
	table.Field("kind", kindLabel(info.nodeJSON))
	table.Field("state", info.State)
	table.Field("git", info.Git)
	table.Field("parent", info.Parent)
	if !info.Created.IsZero() {
		table.Field("created", info.Created.Local().Format(time.DateTime))
	}
	table.Field("location", info.Location)
	table.Field("server", info.Server)
	table.Field("instance", info.Instance)
	table.Field("appended", term.Quote(info.Appended...))
	table.Field("detached", info.Detached)
	describeUsage(table, info.Usage)
	for _, space := range node.Spaces() {
		if slices.Contains(info.Holds, space) {
			table.Field(string(space), "holds files")
		} else {
			table.Field(string(space), "empty")
		}
	}
	if info.RecipeNote != "" {
		info.Recipe += " (" + info.RecipeNote + ")"
	}
	table.Field("recipe", info.Recipe)
	if info.RecipeSpec != nil {
		describeRecipe(table, *info.RecipeSpec)
	}
	return table.Print(a.Out)
}
