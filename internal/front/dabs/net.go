package dabs

import (
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/driver"
	"paddock/internal/front/term"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/cgroup"
)

func (a *app) findNetwork(handle string) (driver.Connected, error) {
	live, err := a.engine.FindLive(handle)
	if err != nil {
		return nil, err
	}
	return live.Network()
}

func (a *app) findReport(handle string) (gateway.Report, error) {
	connected, err := a.findNetwork(handle)
	if err != nil {
		return gateway.Report{}, err
	}
	return connected.Report()
}

func (a *app) netCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "net [flags] <node>", Short: "Show where a live box has connected", Args: takes(1, 1),
		RunE: a.withEngine(func(_ context.Context, args []string) error {
			report, err := a.findReport(args[0])
			switch {
			case err != nil:
				return err
			case report.Unwatched:
				return fmt.Errorf("the cluster carries the network of %s, so dabs does not see where it connects", args[0])
			case asJSON:
				return term.JSONList(a.Out, report.Ledger)
			case len(report.Ledger) == 0:
				a.say("no connections yet\n")
				return nil
			}
			table := term.NewTable("HOST", "PROTOCOL", "VERDICT", "COUNT", "SENT", "RECEIVED", "REASON")
			for _, e := range report.Ledger {
				table.Row(e.Address(), e.Protocol, string(e.Verdict), strconv.FormatInt(e.Count, 10), cgroup.Size(e.Sent), cgroup.Size(e.Received), e.Reason)
			}
			return table.Print(a.Out)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print it as JSON")
	return command
}

func (a *app) allowCommand() *cobra.Command {
	return &cobra.Command{
		Use: "allow <node> <host...>", Short: "Let a live box reach more hosts", Args: takes(2, math.MaxInt),
		Long:    "Each host is a pattern, as in a recipe's egress. The change lasts until the box stops.",
		Example: "  dabs allow dev docs.example.com '*.cdn.example.com' 10.0.0.7:5432",
		RunE: a.withEngine(func(_ context.Context, args []string) error {
			patterns, err := policy.ParsePatterns(args[1:])
			if err != nil {
				return usageError{err}
			}
			connected, err := a.findNetwork(args[0])
			if err != nil {
				return err
			}
			for _, pattern := range patterns {
				if err := connected.Allow(pattern); err != nil {
					return err
				}
				a.say("%s allowed\n", pattern)
			}
			return nil
		}),
	}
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
