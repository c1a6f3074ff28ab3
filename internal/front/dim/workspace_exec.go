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
	var detach bool
	cmd := a.Command("run WORKSPACE TASK...", "Run a task through the project's .dim/entrypoint.sh", a.withWorkspace(func(w *workspace.Workspace, words []string) error {
		// Our flags may also follow the workspace's name.
		flags := map[string]*bool{"--allow-unreviewed": &a.allowUnreviewed, "--detach": &detach, "-d": &detach}
		for len(words) > 0 && flags[words[0]] != nil {
			*flags[words[0]] = true
			words = words[1:]
		}
		// One -- before or right after the task's name is ours.
		if i := slices.Index(words, "--"); i == 0 || i == 1 {
			words = slices.Delete(words, i, i+1)
		}
		if len(words) == 0 {
			return errNoCommand(w)
		}
		if detach {
			return a.runDetached(w, words)
		}
		argv, err := a.workspaces.RunCommand(w, words, a.allowUnreviewed)
		if err != nil {
			return err
		}
		return a.execIn(w, argv)
	}))
	cmd.Example = "  dim run feature-123 codex\n  dim run --detach feature-123 claude \"fix the login test\"\n  dim run feature-123 test -- --verbose"
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "leave it running on a terminal of its own, for dim attach and dim send")
	cmd.Flags().SetInterspersed(false)
	return a.unreviewedFlag(cmd)
}

func (a *app) runDetached(w *workspace.Workspace, words []string) error {
	a.ensureController()
	if err := a.workspaces.RunDetached(a.Ctx, w.Name, words, a.allowUnreviewed); err != nil {
		return explainStart(err, w, words)
	}
	a.Notef("%s runs in workspace %s. `dim attach %[2]s` shows it, and `dim workspace list` how it stands.", words[0], w.Name)
	return nil
}

func (a *app) execIn(w *workspace.Workspace, argv []string) error {
	if len(argv) == 0 {
		return errNoCommand(w)
	}
	a.ensureController()
	status, err := a.Attach(func(streams driver.Streams) (int, error) {
		return a.workspaces.Exec(a.Ctx, w, driver.Command{Argv: argv}, streams)
	})
	if err != nil {
		return explainStart(err, w, argv)
	}
	return command.Exit(status)
}

func errNoCommand(w *workspace.Workspace) error {
	return refusal.New("give a command to run in workspace %s", w.Name)
}

// ensureController only warns, since the command may well need no Git host.
func (a *app) ensureController() {
	if err := controller.EnsureRunning(a.Ctx); err != nil {
		a.Logf("%v", err)
	}
}

// explainStart adds advice to the error for a line that was meant for a shell.
func explainStart(err error, w *workspace.Workspace, argv []string) error {
	if errors.As(err, new(*driver.StartError)) && len(argv) == 1 && strings.Contains(argv[0], " ") {
		return fmt.Errorf("%w\ndim takes words, not a line for a shell: %s", err, term.Quote("dim", "exec", w.Name, "--", "sh", "-c", argv[0]))
	}
	return err
}
