package dabs

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/plan"
	"paddock/internal/box/query"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/task/agent"
)

func (a *app) recipeCommand() *cobra.Command {
	var args recipeArgs
	var cmd *cobra.Command
	cmd = a.command("recipe [flags] [name|path] [words...]", "Boot a recipe's box, run its command and remove the box", func(words []string) error {
		if len(words) > 0 && (words[0] == "-h" || words[0] == "--help") {
			return cmd.Help()
		}
		if err := args.parse(cmd.Flags(), words); err != nil {
			return err
		}
		return a.recipe(args)
	})
	cmd.Long = "Further words are added to the command, with no shell, after a confirmation.\n" +
		"The exit status is the command's."
	cmd.Example = "  dabs recipe sh\n  dabs recipe --yes sh -c 'make test'\n  dabs recipe sh --no-command --name dev"
	// What follows the recipe's name is mostly not ours to parse.
	cmd.DisableFlagParsing = true
	args.declare(cmd.Flags())
	return a.JSONFlag(cmd, "describe the node as JSON (before the recipe's name only)")
}

func (a *app) recipe(args recipeArgs) error {
	p, err := a.plan(args)
	if err != nil {
		return err
	}
	// Only now, so that init need not wait for the threads that signals take.
	a.CatchSignals()
	if err := a.askTrust(p, args.recipe); err != nil {
		return err
	}
	unseen := len(args.extra) > 0 || (p.Options.Mode == plan.Foreground && args.recipe == "")
	if unseen && !args.yes && !a.confirmRecipe(p) {
		return errors.Join(fmt.Errorf("recipe %q: aborted", p.Recipe.Name), a.Ctx.Err())
	}
	if args.count > 0 {
		return a.recipeMany(p, args.count)
	}
	return a.launch(p)
}

// launch carries out a plan that has been approved, and tells what came of it.
func (a *app) launch(p *plan.Plan) error {
	booted, err := a.engine.Launcher.Launch(a.Ctx, p)
	if err != nil {
		return err
	}
	if booted == nil {
		return a.announcePlaces(p.Made...)
	}
	if p.Options.Mode == plan.Foreground {
		return a.runInForeground(booted, p)
	}
	if _, err := booted.Finish(); err != nil {
		return err
	}
	return a.announce(booted, p)
}

func (a *app) plan(args recipeArgs) (*plan.Plan, error) {
	options := plan.Options{Name: args.name, Extra: args.extra, On: args.worktree, Target: args.target}
	if args.noCommand {
		options.Mode = plan.Idle
	} else if args.detach {
		options.Mode = plan.Detached
	}
	registry, err := a.engine.Planner.Recipes()
	if err != nil {
		return nil, err
	}
	wanted := args.recipe
	if wanted == "" && registry.Default == "" && options.Mode == plan.Foreground {
		wanted = recipe.Fallback
	}
	entry, err := registry.Find(wanted)
	var unknown *recipe.UnknownError
	if errors.As(err, &unknown) && unknown.Name == args.recipe && args.recipe != "" {
		return nil, fmt.Errorf("%w\nto add words to the default recipe's command, put -- before them", err)
	} else if err != nil {
		return nil, err
	}
	a.engine.Planner.Warm(entry.Recipe, options)
	launch, err := agent.Prepare(a.engine, entry, options, agent.Start{})
	if err != nil {
		return nil, err
	}
	p, err := a.engine.Planner.Plan(entry, launch.Options)
	if err != nil || args.count == 0 {
		return p, err
	}
	return p, p.CheckCount()
}

func (a *app) confirmRecipe(p *plan.Plan) bool {
	shown := p.Recipe.Recipe
	shown.Command, shown.Env = p.Argv, nil
	table := term.NewTable()
	table.Row("recipe:", p.Recipe.Name)
	describeRecipe(table, shown)
	_ = table.Print(a.Err)
	return a.Confirm("Proceed?")
}

// runJSON is printed when a foreground run has ended.
type runJSON struct {
	*query.Node
	Status  int      `json:"status"`
	Removed bool     `json:"removed"`
	Denied  []string `json:"denied,omitempty"`
}

func (a *app) runInForeground(booted *box.Booted, p *plan.Plan) error {
	var lines io.Writer = a.Err
	if a.JSON {
		lines = io.Discard
	}
	term.Printf(lines, "running: %s\n", term.Quote(p.Argv...))
	status, runErr := a.run(booted.Live, driver.Command{Argv: p.Argv})
	// A command that gave way to a SIGTERM sent to us counts as interrupted.
	if a.LastSignal() == syscall.SIGTERM && (status == 128+int(syscall.SIGTERM) || status == statusKilled) {
		status = statusInterrupted
	}
	denied := booted.Denied()
	removal, err := booted.Finish()
	switch {
	case err != nil:
	case p.Recipe.Keep:
		term.Printf(lines, "box kept: %s (enter: dabs exec %[1]s sh; remove: dabs rm %[1]s)\n", booted.ID)
	default:
		printRemoval(lines, removal)
	}
	printKept(lines, p)
	printDenied(lines, denied)
	if a.JSON {
		// Stdout is the command's alone.
		_ = command.WriteJSON(a.Err, runJSON{query.Brief(a.engine, booted.Node), status, removal.Removed, denied})
	}
	if err := errors.Join(runErr, err); err != nil {
		return err
	}
	return command.Exit(status)
}

// announce tells how to use a box that stays.
func (a *app) announce(booted *box.Booted, p *plan.Plan) error {
	if a.JSON {
		return command.WriteJSON(a.Out, query.Brief(a.engine, booted.Node))
	}
	a.Printf("recipe booted: %s\nid: %s\ninstance: %s\nreap: dabs rm %[2]s\n", p.Recipe.Name, booted.ID, booted.Instance)
	printKept(a.Out, p)
	if p.Options.Mode == plan.Detached {
		file := " (or tail -f " + term.Quote(box.LogPath(booted.Node)) + ")"
		if a.engine.Targets.Syncs(booted.Node) {
			file = ""
		}
		a.Printf("running: %s\nlogs: dabs logs -f %s%s\n", term.Quote(p.Argv...), booted.ID, file)
		return nil
	}
	if len(p.Argv) > 0 {
		a.Printf("run recipe command: dabs exec %s -- %s\n", booted.ID, term.Quote(p.Argv...))
	}
	a.Printf("no command was run; the box stays until you remove it\n")
	return nil
}
