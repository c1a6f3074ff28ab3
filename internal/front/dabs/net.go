package dabs

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/driver"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
)

func (a *app) findNetwork(handle string) (driver.Connected, error) {
	live, err := a.engine.Boxes.Find(handle)
	if err != nil {
		return nil, err
	}
	return live.Network()
}

func (a *app) netCommand() *cobra.Command {
	cmd := a.command("net [flags] <node>", "Show where a task or a live box has connected", func(args []string) error {
		ledger, err := a.engine.Hosts.Ledger(args[0])
		if err != nil {
			return err
		}
		header := []string{"HOST", "PROTOCOL", "VERDICT", "COUNT", "SENT", "RECEIVED", "REASON"}
		return command.ListOr(a.Frame, ledger, "no connections yet", header, func(e gateway.Entry) []string {
			return []string{e.Address(), e.Protocol, string(e.Verdict), strconv.FormatInt(e.Count, 10), cgroup.Size(e.Sent), cgroup.Size(e.Received), e.Reason}
		})
	})
	return a.JSONFlag(cmd, "print it as JSON")
}

// printDenied is a run's one line on what its box was refused.
func printDenied(w io.Writer, addresses []string) {
	const most = 8
	if len(addresses) == 0 {
		return
	}
	list := strings.Join(addresses[:min(len(addresses), most)], ", ")
	if len(addresses) > most {
		list += fmt.Sprintf(" and %d more", len(addresses)-most)
	}
	term.Printf(w, "dabs: the box was denied: %s\n", list)
}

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
	connected, err := a.findNetwork(handle)
	if err != nil {
		return err
	}
	report, err := connected.Report()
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
