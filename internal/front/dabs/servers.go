package dabs

import (
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/driver"
	"paddock/internal/driver/remote"
	"paddock/internal/driver/remote/servers"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

func (a *app) serversCommand() *cobra.Command {
	list := a.JSONFlag(a.command("ls [flags]", "List the servers", a.listServers), "print an array of servers")
	list.Aliases = []string{"list"}
	remove := a.command("rm <name>", "Forget a server; its boxes stay, and stay reachable", func(args []string) error {
		err := a.engine.Servers().Remove(args[0])
		if err == nil {
			a.Printf("server %s removed\n", args[0])
		}
		return err
	})
	remove.Aliases = []string{"remove"}
	cmd := a.command("servers [ls|add|rm]", "List, add or remove the machines and clusters that a target can name", a.listServers)
	cmd.Args = command.Takes(0, 0)
	cmd.AddCommand(list, a.addServerCommand(), remove)
	return a.JSONFlag(cmd, "print an array of servers")
}

func (a *app) addServerCommand() *cobra.Command {
	var server servers.Server
	var cmd *cobra.Command
	cmd = a.command("add [flags] <name> [host]", "Name a machine that ssh reaches, or a cluster that kubectl does", func(args []string) error {
		if err := command.RefuseBlank(cmd.Flags(), "via", "context", "namespace", "registry", "runtime-class"); err != nil {
			return command.Usagef("%w", err)
		}
		server.Name, server.Host = args[0], strings.Join(args[1:], "")
		if len(args) > 1 && server.Host == "" {
			return command.Usagef("a server's host cannot be blank")
		}
		return a.addServer(server)
	})
	cmd.Long = "The host is what you would give to ssh, and defaults to the name. Nothing is contacted."
	cmd.Example = "  dabs servers add lab ci@lab.example.com\n  dabs servers add fleet --via kubernetes --registry registry.example.com/team"
	flags := cmd.Flags()
	flags.StringVar(&server.Via, "via", servers.SSH, "ssh or kubernetes")
	flags.StringVar(&server.Context, "context", "", "kubectl's `context`, if not the current one")
	flags.StringVar(&server.Namespace, "namespace", "", "the Pods' `namespace`, if not the context's")
	flags.StringVar(&server.Registry, "registry", "", "the `HOST/PATH` to which images made here are pushed")
	flags.StringVar(&server.RuntimeClass, "runtime-class", "", "the Pods' runtime `class`")
	return cmd
}

func (a *app) addServer(server servers.Server) error {
	server, err := server.Checked()
	if err != nil {
		return command.Usagef("%w", err)
	}
	old, replaces, fault := a.engine.Servers().Find(server.Name)
	if err := a.engine.Servers().Add(server); err != nil {
		return err
	}
	if replaces && fault == nil && old != server {
		a.Logf("this replaces all settings of the server %s, which was: %s %s", old.Name, old.Via, old.Destination())
	}
	a.Printf("server %s added: %s %s\n", server.Name, server.Via, server.Destination())
	return nil
}

func (a *app) listServers([]string) error {
	all, faults, err := a.engine.Servers().All()
	if err != nil {
		return err
	}
	for _, fault := range faults {
		a.Logf("warning: %v", fault)
	}
	if a.JSON {
		return command.WriteJSONList(a.Out, all)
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
	cmd := a.Command("agent <mode> [words...]", "", func(args []string) error {
		switch {
		case len(args) == 1 && (args[0] == remote.ServerMode || args[0] == remote.PodMode):
			return box.ServeAgent(args[0], os.Stdin, os.Stdout)
		case len(args) != 4 || args[0] != remote.PortMode:
			return command.Usagef("agent is for dabs's own use")
		}
		if err := a.openEngine(); err != nil {
			return err
		}
		return a.engine.CarryPort(driver.Ref{Instance: args[1], Dir: args[2]}, args[3])
	})
	cmd.Hidden = true
	return cmd
}
