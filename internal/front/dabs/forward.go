package dabs

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"paddock/internal/net/gateway"
)

// startedAsForward reports whether this is the copy of dabs in a box that may publish.
func startedAsForward() bool { return filepath.Base(os.Args[0]) == filepath.Base(gateway.ForwardPath) }

func (a *app) forwardRoot() *cobra.Command {
	root := &cobra.Command{
		Use: "forward <command>", Short: "Offer this box's ports to its host", Args: takes(0, 0),
		RunE:          func(*cobra.Command, []string) error { return usagef("no command was given") },
		SilenceErrors: true, SilenceUsage: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.SetHelpFunc(func(command *cobra.Command, _ []string) { a.say("%s", help(command)) })
	var offered gateway.Service
	publish := &cobra.Command{
		Use: "publish <name> --type webui|general --port <n>", Short: "Offer a port under a name until stopped", Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			offered.Name = args[0]
			return a.publish(offered)
		},
	}
	publish.Flags().StringVar(&offered.Type, "type", "general", "webui for a page that a browser opens, or general")
	publish.Flags().Uint16Var(&offered.Port, "port", 0, "the `port` that the server listens on")
	root.AddCommand(publish)
	return root
}

func (a *app) publish(offered gateway.Service) error {
	if err := offered.Check(); err != nil {
		return usageError{err}
	}
	door, err := gateway.Publish(offered)
	if err != nil {
		return err
	}
	defer door.Close()
	a.say("%s is published; on the host, see dabs services\n", offered.Name)
	_, _ = io.Copy(io.Discard, door)
	return errors.New("the box's supervisor is gone, so the service is no longer published")
}
