package dabs

import (
	"strconv"

	"github.com/spf13/cobra"

	"paddock/internal/front/command"
	"paddock/internal/net/policy"
)

func (a *app) portCommand() *cobra.Command {
	cmd := a.command("port [flags] <node> [[HOST:]BOX]", "List a live box's ports, or forward one more", func(args []string) error {
		if len(args) == 1 {
			return a.listPorts(args[0])
		}
		return a.addPort(args[0], args[1])
	})
	cmd.Long = "A port leads from this machine's loopback to the box's, until the box stops.\nWithout HOST, a free one is chosen."
	cmd.Example = "  dabs port dev 3000\n  dabs port dev 8080:80"
	return a.JSONFlag(cmd, "print it as JSON")
}

func (a *app) listPorts(handle string) error {
	report, err := a.findReport(handle)
	if err != nil {
		return err
	}
	return command.ListOr(a.Frame, report.Ports, "no ports are forwarded", []string{"BOX", "HOST"}, func(port policy.Port) []string {
		return []string{strconv.Itoa(int(port.Box)), port.Address()}
	})
}

func (a *app) addPort(handle, text string) error {
	port, err := policy.ParseForward(text)
	if err != nil {
		return command.Usagef("%w", err)
	}
	connected, err := a.findNetwork(handle)
	if err != nil {
		return err
	}
	if port, err = connected.Forward(port); err != nil {
		return err
	}
	return command.Result(a.Frame, port, "%s\n", port.Address())
}
