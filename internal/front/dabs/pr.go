package dabs

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"paddock/internal/change/land"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

type prFlags struct {
	landFlags
	remote, title, body string
}

func (a *app) prCommand() *cobra.Command {
	var f prFlags
	var cmd *cobra.Command
	cmd = a.command("pr [flags] <node> [--] [path...]", "Push what land would land, and open a pull request", func(args []string) (err error) {
		if f.Names, err = f.takePaths(cmd, args); err != nil {
			return err
		} else if len(f.Names) > 1 {
			return command.Usagef("pr takes one task or worktree, and any paths after --")
		}
		return a.pr(f)
	})
	cmd.Long = "The checks must pass, as for land. The push uses your own credentials, and runs no hook.\n" +
		"gh, glab or tea opens the request. Without one, it prints the link. Run it again to update the request."
	cmd.Example = "  dabs pr vat --title \"Add VAT to invoices\""
	f.addTo(cmd)
	cmd.Flags().StringVar(&f.remote, "remote", "", "push to the remote of this `name`")
	cmd.Flags().StringVar(&f.title, "title", "", "the request's title, as `text`")
	cmd.Flags().StringVar(&f.body, "body", "", "the request's description, as `text`")
	return a.JSONFlag(cmd, "describe what was pushed as JSON")
}

func (a *app) pr(f prFlags) error {
	a.CatchSignals()
	a.engine.Remover.Repair()
	f.IsForPush = true
	landing, err := a.prepareLanding(f.landFlags)
	if err != nil {
		return err
	}
	defer landing.Close()
	entry := landing.Entries[0]
	if errors.Is(entry.Err, land.ErrNothingToLand) {
		return fmt.Errorf("nothing was pushed, as %s would not change %s", entry.Name, entry.Onto)
	} else if entry.Err != nil {
		return withCheckAdvice(entry)
	}
	push, err := entry.PlanPush(a.Ctx, f.remote)
	if err != nil {
		return err
	}
	if push.Unpublished > 0 {
		a.Logf("warning: commits of your %s that no remote is known to have would be pushed too: %d", entry.Onto, push.Unpublished)
	}
	question := fmt.Sprintf("Push %s to %s as %s?", entry.Name, push.Remote, push.Branch)
	if err := a.confirmWork(landing.Entries, f.landFlags, question, "nothing was pushed"); err != nil {
		return err
	}
	pushed, err := push.Run(a.Ctx, f.title, f.body)
	if err != nil {
		return err
	}
	a.Logf("%s is pushed to %s as %s", entry.Name, pushed.Remote, pushed.Branch)
	if !pushed.IsOpen && pushed.URL != "" {
		a.Logf("open its pull request here:")
	} else if !pushed.IsOpen {
		a.Logf("no pull request was opened, as that remote has no web address")
	}
	if pushed.URL == "" && !a.JSON {
		return nil
	}
	return command.Result(a.Frame, pushed, "%s\n", term.Line(pushed.URL))
}
