package dabs

import (
	"github.com/spf13/cobra"

	"paddock/internal/sys/version"
)

func (a *app) versionCommand() *cobra.Command {
	return a.Command("version", "Print the version", a.printVersion)
}

func (a *app) printVersion([]string) error {
	a.Printf("dabs %s\n", version.Number)
	return nil
}
