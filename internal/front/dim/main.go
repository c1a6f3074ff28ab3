// Package dim is the dim command line.
package dim

import (
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/workspace"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/version"
)

// An app is what every command works with.
type app struct {
	*command.Frame
	// workspaces is set for the commands of withWorkspaces.
	workspaces *workspace.Manager
	// These are the values of flags that several commands have.
	yes, allowUnreviewed bool
}

func newApp() *app {
	return &app{Frame: command.New(command.Program{Name: "dim", StatusRefused: command.StatusUsage, StatusInterrupted: command.StatusFailure, Hint: usage})}
}

// Main runs dim and returns its exit status: 2 for a refusal, 1 for a failure.
func Main(args []string) int {
	a := newApp()
	a.Ctx = controller.WithNotes(a.Ctx, func(message string) { a.Logf("%s", message) })
	return a.Execute(a.root(), args, a.completions)
}

// Commands returns the command tree, for the manual.
func Commands() *cobra.Command { return newApp().root() }

// usage is the reminder that follows a mistake.
func usage(cmd *cobra.Command) string {
	hint := "See `" + cmd.CommandPath() + " --help`.\n"
	if cmd.HasSubCommands() {
		return hint
	}
	return "usage: " + cmd.UseLine() + "\n" + hint
}

func (a *app) root() *cobra.Command {
	root := command.Group("dim", "Projects around a Git host whose protected branches move only by review",
		a.projectCommands(), a.repoCommands(), a.workspaceCommands(), a.execCommand(), a.runCommand(), a.attachCommand(), a.sendCommand(),
		a.reviewCommands(), a.ciCommands(), a.forgeCommands(), a.xCommands(), a.gitCommands(),
		a.urlCommands(), a.pluginCommands(), a.controllerProxyCommands(),
		a.controllerCommands(), a.hostInputCommands(), a.doctorCommand(), a.adminCommands())
	root.Example = `  dim project create acme --url git@example.org:acme/app.git --ref main --apply-repos
  dim workspace create acme feature-123
  dim run feature-123 codex
  dim review web`
	root.Version = version.Number
	root.SetHelpCommand(a.helpCommand(root))
	return root
}

// record declares a command that also takes --json.
func (a *app) record(use, short string, run func(args []string) error) *cobra.Command {
	cmd := a.Command(use, short, run)
	if cmd.Name() == "list" {
		cmd.Aliases = []string{"ls"}
	}
	return a.JSONFlag(cmd, "print JSON")
}

func (a *app) helpCommand(root *cobra.Command) *cobra.Command {
	var all bool
	cmd := a.Command("help [COMMAND...]", "Explain a command", func(args []string) error {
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

// yesFlag lets --yes answer a command's confirmation, and returns the command.
func (a *app) yesFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask")
	return cmd
}

// confirm asks unless the answer was given with --yes. A script is refused.
func (a *app) confirm(yes bool, what string) error {
	if yes || a.Interactive() && a.Confirm("This will "+what+". Go on?") {
		return nil
	}
	if a.Interactive() {
		return refusal.New("cancelled; nothing was changed")
	}
	return refusal.New("this would %s: give --yes to go on", what)
}

// printRecord prints value as JSON if that was asked for, and otherwise those key and value pairs that
// have a value.
func printRecord[T any](a *app, value T, pairs ...string) error {
	if a.JSON {
		return command.WriteJSON(a.Out, value)
	}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			a.Printf("%s: %s\n", pairs[i], term.Line(strings.ReplaceAll(pairs[i+1], "\n", " ")))
		}
	}
	return nil
}

// printAll makes a call of the controller, and prints its answer as a list.
func printAll[In, Item any](a *app, call controller.Call[In, []Item], in In, header []string, row func(Item) []string) error {
	items, err := call.Do(a.Ctx, in)
	if err != nil {
		return err
	}
	return command.List(a.Frame, items, header, row)
}
