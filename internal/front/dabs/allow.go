package dabs

import (
	"github.com/spf13/cobra"

	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/net/policy"
)

func (a *app) allowCommand() *cobra.Command {
	var save, list, revoke bool
	cmd := a.command("allow [flags] [node] [host...]", "Let a task or a live box reach more hosts", func(args []string) error {
		switch {
		case save && list, save && revoke, list && revoke:
			return command.Usagef("--save, --list and --revoke exclude each other")
		case list && len(args) > 0:
			return command.Usagef("--list takes no arguments")
		case list:
			return a.listSavedHosts()
		case a.JSON:
			return command.Usagef("--json goes with --list")
		case revoke && len(args) == 0:
			return command.Usagef("missing <host...>")
		case revoke:
			return a.revokeHosts(args)
		case len(args) == 0:
			return command.Usagef("missing <node> <host...>")
		case len(args) == 1:
			return command.Usagef("missing <host...>")
		}
		return a.allow(args[0], args[1:], save)
	})
	cmd.Long = "Each host is a pattern, as in a recipe's egress. A task keeps it when it is resumed, and any other\n" +
		"box until it stops. Saved hosts are kept outside the project's files, and apply to each of its tasks\n" +
		"that starts or resumes later."
	cmd.Example = "  dabs allow dev docs.example.com '*.cdn.example.com' 10.0.0.7:5432\n  dabs allow dev docs.example.com --save\n" +
		"  dabs allow --list\n  dabs allow --revoke docs.example.com"
	cmd.Flags().BoolVar(&save, "save", false, "keep the hosts for this project's later tasks too")
	cmd.Flags().BoolVar(&list, "list", false, "list the hosts that are saved for the project here")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take saved hosts back; it takes no node")
	return a.JSONFlag(cmd, "with --list, print an array of hosts")
}

func (a *app) allow(handle string, hosts []string, save bool) error {
	patterns, err := policy.ParsePatterns(hosts)
	if err != nil {
		return command.Usagef("%w", err)
	}
	if err := a.engine.Hosts.Allow(handle, hosts, save); err != nil {
		return err
	}
	outcome := "allowed"
	if save {
		outcome = "allowed, and saved for this project's later tasks"
	}
	for _, pattern := range patterns {
		a.Printf("%s %s\n", pattern, outcome)
	}
	return nil
}

func (a *app) listSavedHosts() error {
	project, hosts, err := a.engine.Hosts.Saved()
	if err != nil {
		return err
	}
	none := "no hosts are saved for " + term.Line(term.Tilde(project))
	return command.ListOr(a.Frame, hosts, none, []string{"HOST"}, func(host string) []string { return []string{host} })
}

func (a *app) revokeHosts(hosts []string) error {
	patterns, err := policy.ParsePatterns(hosts)
	if err != nil {
		return command.Usagef("%w", err)
	}
	if err := a.engine.Hosts.Unsave(patterns); err != nil {
		return err
	}
	for _, pattern := range patterns {
		a.Printf("%s is no longer saved; tasks that have it keep it for now\n", pattern)
	}
	return nil
}
