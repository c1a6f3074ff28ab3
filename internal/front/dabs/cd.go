package dabs

import (
	"fmt"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/front/term"
)

func (a *app) cdCommand() *cobra.Command {
	cmd := a.command("cd <node>", "Print a node's folder", func(args []string) error {
		n, err := a.engine.Nodes.Find(args[0])
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(term.Safe(a.Out), box.Location(n))
		return err
	})
	cmd.Example = `  cd "$(dabs cd dev)"`
	return cmd
}
