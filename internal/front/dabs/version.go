package dabs

import (
	"github.com/spf13/cobra"

	"paddock/internal/sys/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error { return a.printVersion() },
	}
}

func (a *app) printVersion() error {
	a.say("dabs %s\n", version.Number)
	return nil
}
