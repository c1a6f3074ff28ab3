package dim

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/project"
	"paddock/internal/front/command"
	"paddock/internal/front/web/reviews"
	"paddock/internal/sys/refusal"
)

func (a *app) controllerCommands() *cobra.Command {
	return command.Group("controller", "Manage the background process, which starts when it is needed", a.serveCommand(),
		a.Command("stop", "Stop the controller", func([]string) error { return controller.Stop(a.Ctx) }),
		a.record("restart", "Stop the controller and start it again", func(args []string) error {
			if err := controller.Stop(a.Ctx); err != nil {
				return err
			}
			return a.ensureService(args)
		}))
}

func (a *app) serveCommand() *cobra.Command {
	var socket, adminSocket, host, port string
	cmd := a.Command("serve", "Run the controller in the foreground", func([]string) error {
		paths, err := controller.Locate()
		if err != nil {
			return err
		}
		paths.WorkspaceSocket, paths.AdminSocket = cmp.Or(socket, paths.WorkspaceSocket), cmp.Or(adminSocket, paths.AdminSocket)
		address := ""
		if host != "" || port != "" {
			if port == "" || socket != "" || adminSocket != "" {
				return refusal.New("give either sockets, or --port with an optional --host")
			}
			address = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
		}
		a.CatchSignals()
		return controller.Serve(a.Ctx, paths, address, reviews.NewPage)
	})
	cmd.Flags().StringVar(&socket, "socket", "", "the workspace API's socket")
	cmd.Flags().StringVar(&adminSocket, "admin-socket", "", "the admin API's socket, in another folder")
	cmd.Flags().StringVar(&host, "host", "", "with --port, the address to listen on (default 127.0.0.1)")
	cmd.Flags().StringVar(&port, "port", "", "serve the workspace API over TCP, and no admin API")
	return cmd
}

func (a *app) ensureService([]string) error {
	s, err := controller.ControllerStatus.Do(a.Ctx, controller.None{})
	if err != nil {
		return err
	}
	return printRecord(a, s, "pid", strconv.Itoa(s.PID), "gitUrl", s.GitURL, "stateRoot", s.StateRoot, "adminSocket", s.AdminSocket, "workspaceSocket", s.WorkspaceSocket)
}

func (a *app) adminCommands() *cobra.Command {
	var show bool
	credentials := a.record("credentials", "Print the host's Git logins", func([]string) error {
		if !show {
			return refusal.New("this prints secrets: give --show-secrets")
		}
		s, err := controller.ServiceShow.Do(a.Ctx, controller.None{})
		if err != nil {
			return err
		}
		return printRecord(a, s.Credentials, "adminUsername", s.AdminUsername, "adminPassword", s.AdminPassword, "writerUsername", s.WriterUsername, "writerPassword", s.WriterPassword)
	})
	credentials.Flags().BoolVar(&show, "show-secrets", false, "confirm that secrets may be printed")
	admin := command.Group("admin", "Inspect the Git host and its credentials", a.grantCommands(),
		command.Group("service", "The Git host", credentials, a.record("ensure", "Start the controller if need be, and describe it", a.ensureService)))
	admin.Hidden = true
	return admin
}

func (a *app) grantCommands() *cobra.Command {
	return command.Group("grant", "Credentials with a workspace's rights",
		a.record("issue PROJECT WORKSPACE", "Issue a workspace's tokens, and print them", func(args []string) error {
			g, err := controller.GrantIssue.Do(a.Ctx, project.WorkspaceGrant{Project: args[0], Workspace: args[1]})
			if err != nil {
				return err
			}
			return printRecord(a, g, "workspace", g.Workspace, "project", g.Project, "gitToken", g.GitToken, "controllerToken", g.ControllerToken)
		}),
		a.Command("revoke WORKSPACE", "End a workspace's tokens", func(args []string) error {
			_, err := controller.GrantRevoke.Do(a.Ctx, controller.Named{Name: args[0]})
			return err
		}),
		a.record("list", "List who holds tokens", func([]string) error {
			return printAll(a, controller.GrantList, controller.None{}, []string{"workspace", "project"}, func(g project.WorkspaceGrant) []string { return []string{g.Workspace, g.Project} })
		}))
}

func (a *app) hostInputCommands() *cobra.Command {
	var parameters string
	get := a.Command("get PROVIDER KEY", "Print one value", func(args []string) error {
		answer, err := controller.Ask[controller.HostValue](a.Ctx, http.MethodPost, "/api/host-inputs/"+url.PathEscape(args[0]), controller.HostInput{Key: args[1], Parameters: parameters})
		if err == nil {
			_, err = fmt.Fprintln(a.Out, answer.Value)
		}
		return err
	})
	get.Flags().StringVar(&parameters, "parameters", "", "text for the provider")
	return command.Group("host-input", "Ask the host for a value, from inside a workspace", get)
}
