package dabs

import (
	"github.com/spf13/cobra"
)

func (a *app) logoutCommand() *cobra.Command {
	cmd := a.command("logout <agent>", "Forget the login that an agent's boxes share", func(args []string) error {
		if err := a.engine.Logout(args[0]); err != nil {
			return err
		}
		a.Printf("forgot the login to %s\n", args[0])
		return nil
	})
	cmd.Long = "An agent that has no key logs in once in a box, and later boxes hold that login too.\n" +
		"This deletes it. It does not revoke it at the provider, nor touch your own login on this machine."
	cmd.Example = "  dabs logout claude"
	return cmd
}
