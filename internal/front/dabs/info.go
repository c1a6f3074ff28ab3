package dabs

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/query"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

func (a *app) infoCommand() *cobra.Command {
	cmd := a.command("info [flags] <node>", "Show one node in full", func(args []string) error {
		info, err := query.Info(a.Ctx, a.engine, args[0])
		if err != nil {
			return err
		}
		a.warnAbout(info.Node)
		if a.JSON {
			return command.WriteJSON(a.Out, info)
		}
		return a.printInfo(info)
	})
	return a.JSONFlag(cmd, "print it as JSON")
}

func (a *app) printInfo(info query.Detail) error {
	table := term.NewTable()
	table.Field("id", info.ID)
	table.Field("kind", kindLabel(info.Node))
	if task := info.Task; task != nil {
		table.Field("status", statusLabel(*task))
		table.Field("message", term.Line(task.Message))
		table.Field("since", task.Since.Local().Format(time.DateTime))
	}
	if info.Task == nil || info.Kind != node.Box {
		table.Field("state", info.State)
	}
	table.Field("git", info.Git)
	table.Field("parent", info.Parent)
	if !info.Created.IsZero() {
		table.Field("created", info.Created.Local().Format(time.DateTime))
	}
	table.Field("location", info.Location)
	if info.Box != nil {
		table.Field("box", info.Box.ID)
		info.Server, info.Instance = info.Box.Server, info.Box.Instance
	}
	table.Field("server", info.Server)
	table.Field("instance", info.Instance)
	table.Field("appended", term.Quote(info.Appended...))
	table.Field("detached", info.Detached)
	if info.Exit != nil {
		table.Field("exit", strconv.Itoa(*info.Exit))
	}
	eachLimit(info.Usage, func(key, used, limit string) { table.Field(key, used+" "+limit) })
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

func (a *app) cdCommand() *cobra.Command {
	cmd := a.command("cd <node>", "Print a node's folder", func(args []string) error {
		n, err := a.engine.Nodes.Find(args[0])
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(term.Safe(a.Out), box.Location(n))
		return err
	})
	cmd.Example = `  cd "$(dabs cd dev)"`
	return cmd
}
