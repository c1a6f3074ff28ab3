package dabs

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/front/term"
)

func (a *app) cdCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cd <node>", Short: "Print a node's folder", Example: `  cd "$(dabs cd dev)"`, Args: takes(1, 1),
		RunE: a.withEngine(func(_ context.Context, args []string) error {
			n, err := a.engine.Nodes.Find(args[0])
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(term.Safe(a.Out), box.Location(n))
			return err
		}),
	}
}
