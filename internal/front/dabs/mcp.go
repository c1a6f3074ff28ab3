package dabs

import (
	"github.com/spf13/cobra"

	"paddock/internal/front/command"
	"paddock/internal/front/mcp"
	"paddock/internal/image"
)

func (a *app) mcpCommand() *cobra.Command {
	server := mcp.Server{Progress: func() image.Progress { return a.Progress(false) }}
	cmd := a.command("mcp [flags]", "Offer boxes and tasks to an agent, as an MCP server on stdin and stdout", func([]string) error {
		server.TrustAll = command.TrustsAll()
		a.CatchSignals()
		left, err := server.Serve(a.Ctx, a.engine, a.In, a.Out)
		for _, n := range left {
			a.Notef("kept: %s %s", n.Kind, n.ID)
		}
		return err
	})
	cmd.Long = "It boots only trusted recipes of the current directory, acts only on nodes that it made,\n" +
		"and cannot land, trust or force. Its boxes end with it and its tasks stop; worktrees and copies\n" +
		"stay for review."
	cmd.Example = "  claude mcp add dabs -- dabs mcp\n  claude mcp add dabs -- dabs mcp --keys --session lead"
	cmd.Flags().StringVar(&server.Session, "session", "", "leave boxes and tasks running, for the next server with this `name`")
	cmd.Flags().BoolVar(&server.Live, "live", false, "allow recipes that write to the project's own files, such as sh")
	cmd.Flags().BoolVar(&server.Keys, "keys", false, "allow tasks that run an agent on your own key or login, such as claude")
	return cmd
}
