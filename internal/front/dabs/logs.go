package dabs

import (
	"context"

	"github.com/spf13/cobra"

	"paddock/internal/front/term"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	command := &cobra.Command{
		Use: "logs [flags] <node>", Short: "Print the output of a detached command", Args: takes(1, 1),
		RunE: a.withEngine(func(ctx context.Context, args []string) error {
			n, err := a.engine.Nodes.Find(args[0])
			if err != nil {
				return err
			}
			return a.engine.CopyLog(ctx, n, term.Safe(a.Out), follow)
		}),
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the command ends")
	return command
}
