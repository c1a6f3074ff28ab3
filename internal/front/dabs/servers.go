package dabs

import (
	"context"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"paddock/internal/box"
	"paddock/internal/driver"
	"paddock/internal/driver/remote"
	"paddock/internal/driver/remote/servers"
	"paddock/internal/front/term"
)

func (a *app) serversCommand() *cobra.Command {
	var asJSON bool
	list := a.withEngine(func(context.Context, []string) error { return a.listServers(asJSON) })
	command := &cobra.Command{
		Use: "servers [ls|add|rm]", Short: "List, add or remove the machines and clusters that a target can name", Args: takes(0, 0), RunE: list,
	}
	ls := &cobra.Command{Use: "ls [flags]", Aliases: []string{"list"}, Short: "List the servers", Args: takes(0, 0), RunE: list}
	for _, c := range []*cobra.Command{command, ls} {
		c.Flags().BoolVar(&asJSON, "json", false, "print an array of servers")
	}
	command.AddCommand(ls, a.addServerCommand(), &cobra.Command{
		Use: "rm <name>", Aliases: []string{"remove"}, Short: "Forget a server; its boxes stay, and stay reachable", Args: takes(1, 1),
		RunE: a.withEngine(func(_ context.Context, args []string) error {
			err := a.engine.Servers().Remove(args[0])
			if err == nil {
				a.say("server %s removed\n", args[0])
			}
			return err
		}),
	})
	return command
}

func (a *app) addServerCommand() *cobra.Command {
	var server servers.Server
	command := &cobra.Command{
		Use: "add [flags] <name> [host]", Short: "Name a machine that ssh reaches, or a cluster that kubectl does", Args: takes(1, 2),
		Long:    "The host is what you would give to ssh, and defaults to the name. Nothing is contacted.",
		Example: "  dabs servers add lab ci@lab.example.com\n  dabs servers add fleet --via kubernetes --registry registry.example.com/team",
	}
	flags := command.Flags()
	flags.StringVar(&server.Via, "via", servers.SSH, "ssh or kubernetes")
	flags.StringVar(&server.Context, "context", "", "kubectl's `context`, if not the current one")
	flags.StringVar(&server.Namespace, "namespace", "", "the Pods' `namespace`, if not the context's")
	flags.StringVar(&server.Registry, "registry", "", "the `HOST/PATH` to which images made here are pushed")
	flags.StringVar(&server.RuntimeClass, "runtime-class", "", "the Pods' runtime `class`")
	command.RunE = a.withEngine(func(_ context.Context, args []string) (err error) {
		flags.Visit(func(flag *pflag.Flag) {
			if strings.TrimSpace(flag.Value.String()) == "" {
				err = usagef("--%s needs a value", flag.Name)
			}
		})
		if server.Name = args[0]; len(args) > 1 {
			if server.Host = args[1]; server.Host == "" {
				err = usagef("a server's host cannot be blank")
			}
		}
		if err != nil {
			return err
		} else if server, err = server.Checked(); err != nil {
			return usageError{err}
		}
		old, replaces, fault := a.engine.Servers().Find(server.Name)
		if err := a.engine.Servers().Add(server); err != nil {
			return err
		} else if replaces && fault == nil && old != server {
			a.tell("dabs: this replaces all settings of the server %s, which was: %s %s\n", old.Name, old.Via, old.Destination())
		}
		a.say("server %s added: %s %s\n", server.Name, server.Via, server.Destination())
		return nil
	})
	return command
}

func (a *app) listServers(asJSON bool) error {
	all, faults, err := a.engine.Servers().All()
	if err != nil {
		return err
	}
	for _, fault := range faults {
		a.tell("dabs: warning: %v\n", fault)
	}
	if asJSON {
		return term.JSONList(a.Out, all)
	}
	table := term.NewTable("NAME", "VIA", "DESTINATION")
	table.Row("local", box.LocalDriver(runtime.GOOS), "this machine")
	for _, server := range all {
		table.Row(server.Name, server.Via, server.Destination())
	}
	return table.Print(a.Out)
}

// agentCommand is what dabs itself runs: on a server, in a Pod, or to forward a port to either.
func (a *app) agentCommand() *cobra.Command {
	return &cobra.Command{
		Use: "agent <mode>", Hidden: true, Args: takes(1, 4),
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) == 1 && (args[0] == remote.ServerMode || args[0] == remote.PodMode):
				return box.ServeAgent(args[0], os.Stdin, os.Stdout)
			case len(args) != 4 || args[0] != remote.PortMode:
				return usagef("agent is for dabs's own use")
			}
			return a.withEngine(func(context.Context, []string) error {
				return a.engine.CarryPort(driver.Ref{Instance: args[1], Dir: args[2]}, args[3])
			})(command, args)
		},
	}
}
