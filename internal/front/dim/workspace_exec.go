package dim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/workspace"
	"paddock/internal/driver"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/sys/refusal"
)

func (a *app) execCommand() *cobra.Command {
	cmd := a.Command("exec WORKSPACE COMMAND...", "Run a command in a workspace, past its entrypoint", a.withWorkspace(func(w *workspace.Workspace, args []string) error {
		if args[0] == "--" {
			args = args[1:]
		}
		return a.execIn(w, args)
	}))
	cmd.Example = "  dim exec feature-123 -- make test\n  git diff | dim exec feature-123 -- git apply"
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (a *app) runCommand() *cobra.Command {
	cmd := a.Command("run WORKSPACE TASK...", "Run a task through the project's .dim/entrypoint.sh", a.withWorkspace(func(w *workspace.Workspace, words []string) (err error) {
		if words[0] == "--allow-unreviewed" {
			words, a.allowUnreviewed = words[1:], true
		}
		// One -- before or right after the task's name is ours.
		if i := slices.Index(words, "--"); i == 0 || i == 1 {
			words = slices.Delete(words, i, i+1)
		}
		if len(words) > 0 {
			if words, err = a.workspaces.RunCommand(w, words, a.allowUnreviewed); err != nil {
				return err
			}
		}
		return a.execIn(w, words)
	}))
	cmd.Example = "  dim run feature-123 codex\n  dim run feature-123 test -- --verbose"
	cmd.Flags().SetInterspersed(false)
	return a.unreviewedFlag(cmd)
}

func (a *app) execIn(w *workspace.Workspace, argv []string) error {
	if len(argv) == 0 {
		return refusal.New("give a command to run in workspace %s", w.Name)
	}
	// The command may well need no Git host, so it runs in any case.
	if err := controller.EnsureRunning(a.Ctx); err != nil {
		a.Logf("%v", err)
	}
	status, err := a.Attach(func(streams driver.Streams) (int, error) {
		return a.workspaces.Exec(a.Ctx, w, driver.Command{Argv: argv}, streams)
	})
	if errors.As(err, new(*driver.StartError)) && len(argv) == 1 && strings.Contains(argv[0], " ") {
		return fmt.Errorf("%w\ndim takes words, not a line for a shell: %s", err, term.Quote("dim", "exec", w.Name, "--", "sh", "-c", argv[0]))
	} else if err != nil {
		return err
	}
	return command.Exit(status)
}
