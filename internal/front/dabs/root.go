// Package dabs is the command line of dabs, a file per command.
package dabs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/driver"
	"paddock/internal/front/complete"
	"paddock/internal/front/term"
)

// Exit statuses, beside those of commands in boxes.
const (
	statusFailure     = 1
	statusUsage       = 2
	statusInterrupted = 130
	statusKilled      = 137
)

// An app is what every command works with.
type app struct {
	term.Streams
	engine *box.Engine
}

// Main runs a command line and returns the exit status.
func Main(args []string) int {
	a := &app{Streams: term.Standard()}
	root := a.root()
	if startedAsForward() {
		root = a.forwardRoot()
	}
	if complete.Asked(args) {
		completions().Attach(root)
	}
	root.SetArgs(append([]string{}, args...))
	command, err := root.ExecuteC()
	return a.report(command, err)
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	var showVersion, showGuide bool
	root := &cobra.Command{
		Use:  "dabs <command>",
		Long: "Throwaway boxes from recipes. Start with: dabs recipe sh",
		Args: cobra.ArbitraryArgs,
		RunE: func(root *cobra.Command, args []string) error {
			switch {
			case len(args) > 0:
				return unknownCommand(root, args[0])
			case showVersion:
				return a.printVersion()
			case showGuide:
				a.say("%s", guide(root))
				return nil
			}
			return usagef("no command was given")
		},
		SilenceErrors: true, SilenceUsage: true, SuggestionsMinimumDistance: 2,
		CompletionOptions: cobra.CompletionOptions{HiddenDefaultCmd: true},
	}
	root.Flags().BoolVar(&showVersion, "version", false, "print the version")
	root.Flags().BoolVar(&showGuide, "help-full-for-agents", false, "print a guide for agents, with every command")
	root.Flags().BoolVar(&showGuide, "help-full", false, "")
	_ = root.Flags().MarkHidden("help-full")
	root.Flags().SetInterspersed(false)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.SetHelpFunc(func(command *cobra.Command, _ []string) { a.say("%s", help(command)) })
	root.SetHelpCommand(helpCommand())
	root.AddCommand(
		a.recipeCommand(),
		a.execCommand(),
		a.lsCommand(),
		a.infoCommand(),
		a.cdCommand(),
		a.logsCommand(),
		a.cpCommand(),
		a.netCommand(),
		a.allowCommand(),
		a.portCommand(),
		a.servicesCommand(),
		a.worktreesCommand(),
		a.landCommand(),
		a.forkCommand(),
		a.rmCommand(),
		a.trashCommand(),
		a.restoreCommand(),
		a.recipesCommand(),
		a.buildCommand(),
		a.imagesCommand(),
		a.pruneCommand(),
		a.trustCommand(),
		a.serversCommand(),
		a.agentCommand(),
		a.initCommand(),
		a.mcpCommand(),
		a.doctorCommand(),
		a.versionCommand(),
	)
	return root
}

// withEngine is the RunE of a command that needs the user's state.
func (a *app) withEngine(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) (err error) {
		if a.engine, err = box.Open(func(message string) { a.tell("dabs: %s\n", message) }); err != nil {
			return err
		}
		a.engine.Progress = a.imageProgress(false)
		return run(command.Context(), args)
	}
}

// say prints a result.
func (a *app) say(format string, args ...any) { term.Printf(a.Out, format, args...) }

// tell prints anything else.
func (a *app) tell(format string, args ...any) { term.Printf(a.Err, format, args...) }

// A usageError is a command line that makes no sense.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func unknownCommand(root *cobra.Command, name string) error {
	switch name {
	case "run", "shell":
		return usagef("unknown command %q: boxes boot from recipes, as in: dabs recipe sh", name)
	case "sh", "wt", "wtbox", "scratch", "scratchbox":
		return usagef("unknown command %q: to use that recipe, run: dabs recipe %s", name, name)
	}
	// Two edits turn any short word into any other.
	root.SuggestionsMinimumDistance = min(root.SuggestionsMinimumDistance, (len(name)+1)/2)
	if close := root.SuggestionsFor(name); len(close) > 0 {
		return usagef("unknown command %q: did you mean %s?", name, strings.Join(close, " or "))
	}
	return usagef("unknown command %q", name)
}

// takes checks the number of arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usagef("%s needs more arguments", command.Name())
		case len(args) > most:
			return usagef("unexpected argument %q", args[most])
		}
		return nil
	}
}

// An exitStatus ends dabs with nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// report is the one place that prints a failure and picks the exit status.
func (a *app) report(command *cobra.Command, err error) int {
	var status exitStatus
	var misuse usageError
	var notStarted *driver.StartError
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.Is(err, context.Canceled):
		a.tell("dabs: interrupted\n")
		return statusInterrupted
	}
	a.tell("dabs: %v\n", err)
	switch {
	case errors.As(err, &misuse):
		a.tell("%s", usage(command))
		return statusUsage
	case errors.As(err, &notStarted):
		return notStarted.Status
	case errors.Is(err, errStoppedUnderCommand):
		return statusKilled
	}
	return statusFailure
}
