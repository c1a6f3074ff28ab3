// Package dabs is the command line of dabs, a file for each command or family of commands.
package dabs

import (
	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/front/command"
	"paddock/internal/task"
)

// Exit statuses, beside the frame's and those of commands in boxes.
const (
	statusInterrupted = 130
	statusKilled      = 137
)

// An app is what every command works with.
type app struct {
	*command.Frame
	engine *box.Engine
	tasks  *task.Tasks
	// note shows what the engine has to say.
	note func(message string)
}

func newApp() *app {
	program := command.Program{Name: "dabs", StatusRefused: command.StatusFailure, StatusInterrupted: statusInterrupted, Hint: usage}
	return &app{Frame: command.New(program)}
}

// Main runs a command line and returns the exit status.
func Main(args []string) int {
	a := newApp()
	root := a.root()
	if startedAsForward() {
		root = a.forwardRoot()
	}
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { a.Printf("%s", help(cmd)) })
	return a.Execute(root, args, completions)
}

// Commands returns the command tree, for the manual.
func Commands() *cobra.Command { return newApp().root() }

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	var showVersion, showGuide bool
	root := &cobra.Command{
		Use:     "dabs <command>",
		Long:    "Coding agents on your repository, each in a box and on a branch of its own.",
		Example: "  dabs run claude \"add VAT to invoices\" --name vat\n  dabs top\n  dabs diff vat\n  dabs land vat",
		Args:    cobra.ArbitraryArgs,
		RunE: func(root *cobra.Command, args []string) error {
			switch {
			case len(args) > 0:
				return unknownCommand(root, args[0])
			case showVersion:
				return a.printVersion(nil)
			case showGuide:
				a.Printf("%s%s", guideText, guide(root))
				return nil
			}
			return command.Usagef("no command was given")
		},
		CompletionOptions: cobra.CompletionOptions{HiddenDefaultCmd: true},
	}
	root.Flags().BoolVar(&showVersion, "version", false, "print the version")
	root.Flags().BoolVar(&showGuide, "help-full-for-agents", false, "print a guide for agents, with every command")
	root.Flags().BoolVar(&showGuide, "help-full", false, "")
	_ = root.Flags().MarkHidden("help-full")
	root.Flags().SetInterspersed(false)
	root.SetHelpCommand(helpCommand())
	addGroup(root, "Tasks",
		a.runCommand(),
		a.tasksCommand(),
		a.topCommand(),
		a.attachCommand(),
		a.sendCommand(),
		a.waitCommand(),
		a.diffCommand(),
		a.webCommand(),
		a.logsCommand(),
		a.allowCommand(),
		a.stopCommand(),
		a.resumeCommand(),
		a.checkCommand(),
		a.landCommand(),
		a.prCommand(),
		a.rmCommand(),
	)
	addGroup(root, "Checkpoints",
		a.checkpointsCommand(),
		a.rewindCommand(),
		a.syncCommand(),
	)
	addGroup(root, "Boxes",
		a.recipeCommand(),
		a.execCommand(),
		a.lsCommand(),
		a.infoCommand(),
		a.cdCommand(),
		a.cpCommand(),
		a.netCommand(),
		a.portCommand(),
		a.servicesCommand(),
	)
	addGroup(root, "Worktrees and the trash",
		a.worktreesCommand(),
		a.forkCommand(),
		a.trashCommand(),
		a.restoreCommand(),
	)
	addGroup(root, "Recipes and images",
		a.initCommand(),
		a.recipesCommand(),
		a.trustCommand(),
		a.buildCommand(),
		a.imagesCommand(),
		a.pruneCommand(),
	)
	addGroup(root, "Set-up",
		a.doctorCommand(),
		a.logoutCommand(),
		a.serversCommand(),
		a.agentCommand(),
		a.mcpCommand(),
		a.Command("version", "Print the version", a.printVersion),
	)
	return root
}

// command declares a command that needs the user's state.
func (a *app) command(use, short string, run func(args []string) error) *cobra.Command {
	return a.Command(use, short, func(args []string) error {
		if err := a.openEngine(); err != nil {
			return err
		}
		return run(args)
	})
}

func (a *app) openEngine() (err error) {
	a.note = func(message string) { a.Logf("%s", message) }
	a.engine, err = box.New(box.Config{Note: func(message string) { a.note(message) }, Progress: a.Progress(false)})
	a.tasks = task.New(a.engine)
	return err
}

func unknownCommand(root *cobra.Command, name string) error {
	switch name {
	case "shell":
		return command.Usagef("unknown command %q: boxes boot from recipes, as in: dabs recipe sh", name)
	case "sh", "wt", "wtbox", "scratch", "scratchbox":
		return command.Usagef("unknown command %q: to use that recipe, run: dabs recipe %s", name, name)
	}
	return command.Unknown(root, name)
}
