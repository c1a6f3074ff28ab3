package dabs

import (
	"context"

	"github.com/spf13/cobra"

	"paddock/internal/front/term"
	"paddock/internal/net/publish"
)

func (a *app) servicesCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "services [flags] [serve]", Short: "List the services that boxes publish, or forward them", Args: takes(0, 1),
		Long: "In a box whose recipe has publish: true, this offers one for as long as it runs:\n" +
			"  forward publish <name> --type webui|general --port <n>\n" +
			"With serve, each is forwarded from its address on this machine until you interrupt.",
		RunE: a.withEngine(func(ctx context.Context, args []string) error {
			switch {
			case len(args) == 0:
				return a.listServices(asJSON)
			case args[0] != "serve":
				return usagef("unexpected argument %q", args[0])
			}
			return a.serveServices(newSession(ctx).ctx)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the list as JSON")
	return command
}

func (a *app) listServices(asJSON bool) error {
	offers, err := a.engine.Offers()
	if err != nil {
		return err
	}
	listings, err := publish.List(a.engine.Dir, offers)
	switch {
	case err != nil:
		return err
	case asJSON:
		return term.JSONList(a.Out, listings)
	case len(listings) == 0:
		a.say("no services\n")
		return nil
	}
	table := term.NewTable("NAME", "TYPE", "BOX", "INSTANCE", "HOST", "STATE")
	for _, l := range listings {
		table.Row(l.Name, l.Type, l.Box, l.Instance, l.Host, string(l.State))
	}
	return table.Print(a.Out)
}

func (a *app) serveServices(ctx context.Context) error {
	return publish.Server{
		Dir: a.engine.Dir, Offers: a.engine.Offers,
		Ready: func() { a.say("index: http://%s\n", publish.IndexAddress) },
		Placed: func(l publish.Listing, err error) {
			if err != nil {
				a.tell("dabs: warning: %s waits for its address: %v\n", l.Name, err)
			} else {
				a.say("%s of %s: %s\n", l.Name, l.Box, l.Host)
			}
		},
	}.Run(ctx)
}
