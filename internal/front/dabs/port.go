package dabs

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"paddock/internal/front/term"
	"paddock/internal/net/policy"
)

func (a *app) portCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "port [flags] <node> [[HOST:]BOX]", Short: "List a live box's ports, or forward one more", Args: takes(1, 2),
		Long:    "A port leads from this machine's loopback to the box's, until the box stops.\nWithout HOST, a free one is chosen.",
		Example: "  dabs port dev 3000\n  dabs port dev 8080:80",
		RunE: a.withEngine(func(_ context.Context, args []string) error {
			if len(args) == 1 {
				return a.listPorts(args[0], asJSON)
			}
			return a.addPort(args[0], args[1], asJSON)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print it as JSON")
	return command
}

func (a *app) listPorts(handle string, asJSON bool) error {
	report, err := a.findReport(handle)
	switch {
	case err != nil:
		return err
	case asJSON:
		return term.JSONList(a.Out, report.Ports)
	case len(report.Ports) == 0:
		a.say("no ports are forwarded\n")
		return nil
	}
	table := term.NewTable("BOX", "HOST")
	for _, port := range report.Ports {
		table.Row(strconv.Itoa(int(port.Box)), port.Address())
	}
	return table.Print(a.Out)
}

func (a *app) addPort(handle, text string, asJSON bool) error {
	port, err := policy.ParseForward(text)
	if err != nil {
		return usageError{err}
	}
	connected, err := a.findNetwork(handle)
	if err != nil {
		return err
	}
	if port, err = connected.Forward(port); err != nil {
		return err
	}
	if asJSON {
		return term.JSON(a.Out, port)
	}
	a.say("%s\n", port.Address())
	return nil
}
