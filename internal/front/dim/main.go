// Package dim is the dim command line.
package dim

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/front/complete"
	"paddock/internal/front/term"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/version"
)

// An app is one run of the command.
type app struct {
	term.Streams
	ctx  context.Context
	json bool
	// started is false while an error can only be one of usage.
	started bool
}

// exitStatus passes on a child's status, with nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs dim and returns its exit status: 2 for a refusal, 1 for a failure.
func Main(args []string) int {
	a := &app{Streams: term.Standard(), ctx: context.Background()}
	a.ctx = controller.WithNotes(a.ctx, func(message string) { a.note("dim: %s", message) })
	root := a.root()
	if complete.Asked(args) {
		a.completions().Attach(root)
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	term.Printf(a.Err, "dim: %v\n", err)
	switch {
	case !a.started:
		term.Printf(a.Err, "See `%s --help`.\n", cmd.CommandPath())
	case !refusal.Is(err):
		return 1
	}
	return 2
}

func (a *app) root() *cobra.Command {
	root := group("dim", "Projects around a Git host whose protected branches move only by review",
		a.projectCommands(), a.repoCommands(), a.workspaceCommands(), a.execCommand(), a.runCommand(),
		a.reviewCommands(), a.ciCommands(), a.forgeCommands(), a.xCommands(), a.gitCommands(),
		a.urlCommands(), a.pluginCommands(), a.controllerProxyCommands(),
		a.controllerCommands(), a.hostInputCommands(), a.doctorCommand(), a.adminCommands())
	root.Example = `  dim project create acme --url git@example.org:acme/app.git --ref main --apply-repos
  dim workspace create acme feature-123
  dim run feature-123 codex
  dim review web`
	root.Version, root.SilenceErrors, root.SilenceUsage = version.Number, true, true
	root.SetHelpCommand(a.helpCommand(root))
	return root
}

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(similar, " or "))
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
	cmd.AddCommand(commands...)
	return cmd
}

// command counts its arguments by use, in which [X] is optional and X... repeats.
func (a *app) command(use, short string, run func(args []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		words := strings.Fields(use)[1:]
		if len(args) < len(words)-strings.Count(use, "[") || len(args) > len(words) && !strings.Contains(use, "...") {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		a.started = true
		return run(args)
	}
	if cmd.Name() == "list" {
		cmd.Aliases = []string{"ls"}
	}
	return cmd
}

// record is a command that also takes --json.
func (a *app) record(use, short string, run func(args []string) error) *cobra.Command {
	cmd := a.command(use, short, run)
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return cmd
}

func (a *app) helpCommand(root *cobra.Command) *cobra.Command {
	var all bool
	cmd := a.command("help [COMMAND...]", "Explain a command", func(args []string) error {
		topic, rest, err := root.Find(args)
		if err != nil || len(rest) > 0 {
			return refusal.New("unknown command %q", strings.Join(args, " "))
		}
		if !all {
			return topic.Help()
		}
		table := term.NewTable()
		var list func(*cobra.Command)
		list = func(cmd *cobra.Command) {
			if !cmd.HasSubCommands() {
				table.Row(cmd.Parent().CommandPath()+" "+cmd.Use, cmd.Short)
			}
			for _, child := range cmd.Commands() {
				list(child)
			}
		}
		list(topic)
		return table.Print(a.Out)
	})
	cmd.Flags().BoolVar(&all, "all", false, "list every command, those for administration too")
	return cmd
}

// note tells the person something that is not a result.
func (a *app) note(format string, args ...any) { term.Printf(a.Err, format+"\n", args...) }

// confirm asks unless the answer was given with --yes. A script is refused.
func (a *app) confirm(yes bool, what string) error {
	if yes || a.Interactive() && a.Confirm(a.ctx, "This will "+what+". Go on?") {
		return nil
	}
	if a.Interactive() {
		return refusal.New("cancelled; nothing was changed")
	}
	return refusal.New("this would %s: give --yes to go on", what)
}

// printRecord prints value as JSON, or else those key and value pairs that
// have a value.
func printRecord[T any](a *app, value T, pairs ...string) error {
	if a.json {
		return term.JSON(a.Out, value)
	}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			term.Printf(a.Out, "%s: %s\n", pairs[i], term.Line(strings.ReplaceAll(pairs[i+1], "\n", " ")))
		}
	}
	return nil
}

func printList[T any](a *app, items []T, header []string, row func(T) []string) error {
	if a.json {
		return term.JSONList(a.Out, items)
	}
	table := term.NewTable(header...)
	for _, item := range items {
		table.Row(row(item)...)
	}
	return table.Print(a.Out)
}
