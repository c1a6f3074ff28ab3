package dim

import (
	"io/fs"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/ingress"
	"paddock/internal/front/command"
	"paddock/internal/sys/refusal"
)

func (a *app) urlCommands() *cobra.Command {
	var call controller.URLCall
	commands := []*cobra.Command{
		a.urlRequestCommand(&call), a.urlRevokeCommand(&call),
		a.record("discover", "List the ingresses that a workspace may use", func([]string) error { return a.discover(call) }),
		a.record("list", "List a workspace's URLs; on the host, everyone's by default", func([]string) error { return a.listURLs(call) }),
	}
	for _, cmd := range commands {
		cmd.Flags().StringVar(&call.Workspace, "workspace", "", "on the host, the workspace to act for")
	}
	cmd := command.Group("external-url", "Give a server in a workspace a URL", append(commands, a.ingressCommands(), a.providerCommands())...)
	cmd.Example = "  dim external-url request --port 5173\n  dim external-url request --workspace feature-123 --container web --port 80"
	return cmd
}

// askAbout goes to the workspace API with this process's workspace grant, or from the
// host to the admin API.
func askAbout[Out any](a *app, call controller.URLCall, admin controller.Call[controller.URLCall, Out], method, path string) (out Out, err error) {
	if !controller.InWorkspace() {
		return admin.Do(a.Ctx, call)
	}
	if err := a.checkOwn("", call.Workspace); err != nil {
		return out, err
	}
	return controller.Ask[Out](a.Ctx, method, path, call.Request)
}

func needWorkspace(call controller.URLCall) error {
	if call.Workspace == "" && !controller.InWorkspace() {
		return refusal.New("on the host, name the workspace with --workspace")
	}
	return nil
}

func (a *app) discover(call controller.URLCall) (err error) {
	var offers controller.Offers
	if controller.InWorkspace() {
		var d controller.Discovery
		if err = a.checkOwn("", call.Workspace); err == nil {
			d, err = controller.Ask[controller.Discovery](a.Ctx, http.MethodGet, "/api", controller.None{})
		}
		offers = d.Offers()
	} else {
		offers, err = controller.URLDiscover.Do(a.Ctx, call)
	}
	if err != nil {
		return err
	}
	return command.List(a.Frame, offers.Ingresses, []string{"name", "scheme", "description"}, func(o ingress.Offer) []string {
		return []string{o.Name, o.Scheme, o.Description}
	})
}

func (a *app) urlRequestCommand(call *controller.URLCall) *cobra.Command {
	cmd := a.record("request", "Get a URL for a port, and print it", func([]string) error {
		if err := needWorkspace(*call); err != nil {
			return err
		}
		made, err := askAbout(a, *call, controller.URLRequest, http.MethodPost, controller.URLsPath)
		if err != nil {
			return err
		}
		if a.JSON {
			return command.WriteJSON(a.Out, made)
		}
		for _, entry := range made.URLs {
			a.Printf("%s\n", entry.URL)
		}
		return nil
	})
	flags := cmd.Flags()
	flags.StringVar(&call.Ingress, "ingress", "", "the ingress, if there are several")
	flags.IntVar(&call.Target.Port, "port", 0, "the server's port")
	flags.StringArrayVar(&call.Target.Containers, "container", nil, "a nested container or Compose service; again for a container inside that")
	flags.StringVar(&call.Target.Protocol, "protocol", "http", "what the server speaks: http or https")
	flags.StringVar(&call.Subdomain, "subdomain", "", "instead of WORKSPACE--N")
	flags.StringVar(&call.Path, "path", "", "a path to add to the printed URL")
	_ = cmd.MarkFlagRequired("port")
	return cmd
}

func (a *app) listURLs(call controller.URLCall) error {
	list, err := askAbout(a, call, controller.URLList, http.MethodGet, controller.URLsPath)
	if err != nil {
		return err
	}
	if a.JSON {
		return command.WriteJSON(a.Out, list)
	}
	return command.List(a.Frame, list.URLs, []string{"id", "workspace", "ingress", "target", "url"}, func(e ingress.Entry) []string {
		if e.URL == "" {
			e.URL = "(" + e.Error + ")"
		}
		return []string{e.ID, e.Workspace, e.Ingress, e.Target.String(), e.URL}
	})
}

func (a *app) urlRevokeCommand(call *controller.URLCall) *cobra.Command {
	var all bool
	cmd := a.Command("revoke [ID]", "End a URL and its open connections", func(args []string) error {
		path := controller.URLsPath
		if len(args) == 1 {
			call.ID = args[0]
			path += "/" + url.PathEscape(call.ID)
		}
		if all == (len(args) == 1) || !all && call.ID == "" {
			return refusal.New("give either an id from `dim external-url list`, or --all")
		}
		err := needWorkspace(*call)
		if err != nil && !all {
			call.Workspace, err = a.ownerOfURL(call.ID)
		}
		if err != nil {
			return err
		}
		_, err = askAbout(a, *call, controller.URLRevoke, http.MethodDelete, path)
		return err
	})
	cmd.Flags().BoolVar(&all, "all", false, "every URL of the workspace")
	return cmd
}

// ownerOfURL lets the host revoke whatever its list shows.
func (a *app) ownerOfURL(id string) (string, error) {
	list, err := controller.URLList.Do(a.Ctx, controller.URLCall{})
	if err != nil {
		return "", err
	}
	for _, entry := range list.URLs {
		if entry.ID == id {
			return entry.Workspace, nil
		}
	}
	return "", refusal.NotFound("no URL has the id %.80q: see `dim external-url list`", id)
}

func (a *app) controllerProxyCommands() *cobra.Command {
	var proxy controller.URLProxy
	var socketMode, directoryMode string
	var cmd *cobra.Command
	cmd = a.Command("external-url", "Serve a socket on which nested containers get URLs without the grant", func([]string) (err error) {
		proxy.SetDirectoryMode = cmd.Flags().Changed("directory-mode")
		if proxy.SocketMode, err = parseMode(socketMode); err != nil {
			return err
		}
		if proxy.DirectoryMode, err = parseMode(directoryMode); err != nil {
			return err
		}
		a.CatchSignals()
		return proxy.Serve(a.Ctx)
	})
	cmd.Flags().StringVar(&proxy.Socket, "listen", "", "the socket's path")
	cmd.Flags().StringArrayVar(&proxy.Ingresses, "ingress", nil, "an ingress that callers may use; may be repeated")
	cmd.Flags().StringVar(&socketMode, "socket-mode", "0660", "the socket's permissions")
	cmd.Flags().StringVar(&directoryMode, "directory-mode", "0700", "those of its folder")
	_, _ = cmd.MarkFlagRequired("listen"), cmd.MarkFlagRequired("ingress")
	proxies := command.Group("controller-proxy", "Share part of a workspace's grant with its containers", cmd)
	proxies.Hidden = true
	return proxies
}

func parseMode(text string) (fs.FileMode, error) {
	const permissionBits = 9
	mode, err := strconv.ParseUint(text, 8, permissionBits)
	if err != nil {
		return 0, refusal.New("a mode is three octal digits, such as 660, not %q", text)
	}
	return fs.FileMode(mode), nil
}
