package dabs

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"paddock/internal/front/command"
	"paddock/internal/net/gateway"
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
		Opened: func(l publish.Listing, err error) {
			if err != nil {
				a.Logf("warning: %s waits for its address: %v", l.Name, err)
			} else {
				a.Printf("%s of %s: %s\n", l.Name, l.Box, l.Host)
			}
		},
	}.Run(a.Ctx)
}

// startedAsForward reports whether this is the copy of dabs in a box that may publish.
func startedAsForward() bool { return filepath.Base(os.Args[0]) == filepath.Base(gateway.ForwardPath) }

func (a *app) forwardRoot() *cobra.Command {
	var offered gateway.Service
	publish := a.Command("publish <name> --type webui|general --port <n>", "Offer a port under a name until stopped", func(args []string) error {
		offered.Name = args[0]
		return a.publish(offered)
	})
	publish.Args = command.Takes(1, 1)
	publish.Flags().StringVar(&offered.Type, "type", "general", "webui for a page that a browser opens, or general")
	publish.Flags().Uint16Var(&offered.Port, "port", 0, "the `port` that the server listens on")
	root := a.Command("forward <command>", "Offer this box's ports to its host", func([]string) error { return command.Usagef("no command was given") })
	root.Args = command.Takes(0, 0)
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddCommand(publish)
	return root
}

func (a *app) publish(offered gateway.Service) error {
	if err := offered.Check(); err != nil {
		return command.Usagef("%w", err)
	}
	connection, err := gateway.Publish(offered)
	if err != nil {
		return err
	}
	defer connection.Close()
	a.Printf("%s is published; on the host, see dabs services\n", offered.Name)
	_, _ = io.Copy(io.Discard, connection)
	return errors.New("the box's supervisor is gone, so the service is no longer published")
}
