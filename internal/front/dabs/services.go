package dabs

import (
	"github.com/spf13/cobra"

	"paddock/internal/front/command"
	"paddock/internal/net/publish"
)

func (a *app) servicesCommand() *cobra.Command {
	cmd := a.command("services [flags] [serve]", "List the services that boxes publish, or forward them", func(args []string) error {
		switch {
		case len(args) == 0:
			return a.listServices()
		case args[0] != "serve":
			return command.Usagef("unexpected argument %q", args[0])
		}
		a.CatchSignals()
		return a.serveServices()
	})
	cmd.Long = "In a box whose recipe has publish: true, this offers one for as long as it runs:\n" +
		"  forward publish <name> --type webui|general --port <n>\n" +
		"With serve, each is forwarded from its address on this machine until you interrupt."
	return a.JSONFlag(cmd, "print the list as JSON")
}

func (a *app) listServices() error {
	offers, err := a.engine.Boxes.Offers()
	if err != nil {
		return err
	}
	listings, err := publish.List(a.engine.Dir, offers)
	if err != nil {
		return err
	}
	return command.ListOr(a.Frame, listings, "no services", []string{"NAME", "TYPE", "BOX", "INSTANCE", "HOST", "STATE"}, func(l publish.Listing) []string {
		return []string{l.Name, l.Type, l.Box, l.Instance, l.Host, string(l.State)}
	})
}

func (a *app) serveServices() error {
	return publish.Server{
		Dir: a.engine.Dir, Offers: a.engine.Boxes.Offers,
		Ready: func() { a.Printf("index: http://%s\n", publish.IndexAddress) },
		Placed: func(l publish.Listing, err error) {
			if err != nil {
				a.Logf("warning: %s waits for its address: %v", l.Name, err)
			} else {
				a.Printf("%s of %s: %s\n", l.Name, l.Box, l.Host)
			}
		},
	}.Run(a.Ctx)
}
