package dabs

import (
	"github.com/spf13/cobra"

	"paddock/internal/front/term"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := a.command("logs [flags] <node>", "Print the output of a detached command", func(args []string) error {
		n, err := a.engine.Nodes.Find(args[0])
		if err != nil {
			return err
		}
		return a.engine.CopyLog(a.Ctx, n, term.Safe(a.Out), follow)
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the command ends")
	return cmd
}
