package dabs

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"paddock/internal/front/command"
	"paddock/internal/net/gateway"
)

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
