package dabs

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"paddock/internal/driver"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := a.command("logs [flags] <node>", "Print the output of a detached command", func(args []string) error { return a.logs(args[0], follow) })
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the command ends, and exit with its status")
	return cmd
}

func (a *app) logs(handle string, follow bool) error {
	n, err := a.engine.Nodes.Find(handle)
	if err != nil {
		return err
	}
	detached := a.engine.Targets.Detached(n)
	err = detached.Log(a.Ctx, term.Safe(a.Out), follow)
	if errors.Is(err, driver.ErrNotFound) {
		return fmt.Errorf("%s has no log: only a box booted with --detach has one, and rm --keep deletes it", n.ID)
	}
	if err != nil || !follow {
		return err
	}
	status, err := detached.Wait(a.Ctx)
	if errors.Is(err, driver.ErrNoStatus) {
		a.Logf("%v", err)
		return nil
	}
	if err != nil {
		return err
	}
	a.Logf("the command ended with status %d", status)
	return command.Exit(status)
}
