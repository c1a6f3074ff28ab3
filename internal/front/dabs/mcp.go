package dabs

import (
	"context"

	"github.com/spf13/cobra"

	"paddock/internal/front/mcp"
	"paddock/internal/front/term"
	"paddock/internal/image"
)

func (a *app) mcpCommand() *cobra.Command {
	server := mcp.Server{Progress: func() image.Progress { return a.imageProgress(false) }}
	command := &cobra.Command{
		Use: "mcp [flags]", Short: "Offer boxes to an agent, as an MCP server on stdin and stdout", Args: takes(0, 0),
		Long: "It boots only trusted recipes of the current directory, acts only on nodes that it made,\n" +
			"and cannot land, trust or force. Its boxes end with it; worktrees and copies stay for review.",
		Example: "  claude mcp add dabs -- dabs mcp",
		RunE: a.withEngine(func(ctx context.Context, _ []string) error {
			server.TrustAll = term.TrustsAll()
			left, err := server.Serve(newSession(ctx).ctx, a.engine, a.In, a.Out)
			for _, t := range left {
				a.tell("kept: %s %s\n", t.Kind, t.ID)
			}
			return err
		}),
	}
	command.Flags().StringVar(&server.Session, "session", "", "leave boxes running, for the next server with this `name`")
	command.Flags().BoolVar(&server.Live, "live", false, "allow recipes that write to the project's own files, such as sh")
	return command
}
