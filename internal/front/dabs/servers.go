package dabs

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/driver/targets"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

func (a *app) targets() *targets.Registry { return targets.New(a.engine.Dir, a.engine.Note) }

func (a *app) serversCommand() *cobra.Command {
	list := a.JSONFlag(a.command("ls [flags]", "List the servers", a.listServers), "print an array of servers")
	list.Aliases = []string{"list"}
	remove := a.command("rm <name>", "Forget a server; its boxes stay, and stay reachable", func(args []string) error {
		err := a.targets().Servers.Remove(args[0])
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
	var server targets.Server
	var settings []string
	var cmd *cobra.Command
	cmd = a.command("add [flags] <name> [host]", "Name a machine that ssh reaches, or a cluster that kubectl does", func(args []string) error {
		if err := command.RefuseBlank(cmd.Flags(), settings...); err != nil {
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
	for _, setting := range server.Settings() {
		cmd.Flags().StringVar(setting.Value, setting.Flag, setting.Default, setting.Usage)
		settings = append(settings, setting.Flag)
	}
	return cmd
}

func (a *app) addServer(server targets.Server) error {
	server, err := server.Checked()
	if err != nil {
		return command.Usagef("%w", err)
	}
	old, replaces, fault := a.targets().Servers.Find(server.Name)
	if err := a.targets().Servers.Add(server); err != nil {
		return err
	}
	if replaces && fault == nil && old != server {
		a.Logf("this replaces all settings of the server %s, which was: %s %s", old.Name, old.Via, old.Destination())
	}
	a.Printf("server %s added: %s %s\n", server.Name, server.Via, server.Destination())
	return nil
}

func (a *app) listServers([]string) error {
	all, faults, err := a.targets().Servers.All()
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
	table.Row(targets.LocalName, targets.Local().Name(), "this machine")
	for _, server := range all {
		table.Row(server.Name, server.Via, server.Destination())
	}
	return table.Print(a.Out)
}

// agentCommand is what dabs itself runs: on a server, in a Pod, or to forward a port to either.
func (a *app) agentCommand() *cobra.Command {
	cmd := a.Command("agent <mode> [words...]", "", func(args []string) error {
		err := targets.RunAgent(args, os.Stdin, os.Stdout)
		if errors.Is(err, targets.ErrAgentUsage) {
			return command.Usagef("%w", err)
		}
		return err
	})
	cmd.Hidden = true
	return cmd
}
