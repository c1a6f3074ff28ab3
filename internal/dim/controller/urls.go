package controller

import (
	"context"
	"strings"

	"paddock/internal/dim/ingress"
	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
)

const (
	urlCalls = "/v1/external-url/"
	// URLsPath is the route of URLs in the workspace API.
	URLsPath = "/api/urls"
)

// The admin API's calls about external URLs. `dim plugin list` shows their summaries.
var (
	IngressAdd    = defineAt(urlCalls+"ingress-add", "Add or replace an ingress", func(c caller, in ingress.Named) (ingress.Notes, error) { return c.urls.Add(c.Context(), in) })
	IngressList   = defineAt(urlCalls+"ingress-list", "List ingresses", func(c caller, _ None) ([]ingress.Info, error) { return c.urls.Ingresses() })
	IngressVerify = defineAt(urlCalls+"ingress-verify", "Check an ingress", func(c caller, in Named) ([]string, error) { return c.urls.Verify(c.Context(), in.Name) })
	IngressRemove = defineAt(urlCalls+"ingress-remove", "Remove an ingress", func(c caller, in ingress.Removal) (ingress.Notes, error) { return c.urls.Remove(c.Context(), in) })

	ProviderAdd = defineAt(urlCalls+"dns-provider-add", "Add or replace a DNS provider", func(c caller, in ingress.NamedProvider) (ingress.Notes, error) {
		return c.urls.AddProvider(c.Context(), in)
	})
	ProviderList   = defineAt(urlCalls+"dns-provider-list", "List DNS providers", func(c caller, _ None) ([]ingress.ProviderInfo, error) { return c.urls.Providers() })
	ProviderRemove = defineAt(urlCalls+"dns-provider-remove", "Remove a DNS provider", func(c caller, in Named) (ingress.Notes, error) { return c.urls.RemoveProvider(in.Name) })

	URLDiscover = defineForWorkspace("discover", "List the ingresses on offer", func(c caller, _ URLCall) (Offers, error) {
		offers, err := c.urls.Offers()
		return Offers{offers}, err
	})
	URLRequest = defineForWorkspace("request", "Get a URL for a workspace", func(c caller, in URLCall) (URLs, error) { return c.requestURL(c.Context(), in.Workspace, in.Request) })
	URLList    = defineForWorkspace("list", "List URLs", func(c caller, in URLCall) (URLs, error) { return c.listURLs(in.Workspace) })
	URLRevoke  = defineForWorkspace("revoke", "Revoke URLs", func(c caller, in URLCall) (None, error) { return c.revokeURL(in.Workspace, in.ID) })

	PluginList = define("plugin.list", listPlugins)
)

// defineForWorkspace adds a call that refuses a workspace which does not exist.
func defineForWorkspace[Out any](action, summary string, do func(caller, URLCall) (Out, error)) Call[URLCall, Out] {
	return defineAt(urlCalls+action, summary, func(c caller, in URLCall) (out Out, err error) {
		if in.Workspace != "" {
			if _, err = c.projects.WorkspaceGrant(in.Workspace); project.IsMissing(err) {
				return out, refusal.NotFound("there is no workspace %q: see `dim workspace list`", in.Workspace)
			} else if refusal.Is(err) {
				return out, err
			}
		}
		return do(c, in)
	})
}

// A URLCall is a call that the host makes on behalf of a workspace. Without a
// workspace, a list covers all. Without an ID, all of the workspace's URLs are revoked.
type URLCall struct {
	Workspace string `json:"workspace"`
	ID        string `json:"id,omitempty"`
	ingress.Request
}

// URLs answers a request for a URL, or for the list.
type URLs struct {
	URLs []ingress.Entry `json:"urls"`
}

// Offers are the ingresses that a workspace may use.
type Offers struct {
	Ingresses []ingress.Offer `json:"ingresses"`
}

// A DescribedRoute is a Route in the reply to GET /api.
type DescribedRoute struct {
	Route
	Discovery *Offers `json:"discovery,omitempty"`
}

// Offers returns the ingresses that the API's description names.
func (d Discovery) Offers() Offers {
	for _, r := range d.Routes {
		if r.Discovery != nil {
			return *r.Discovery
		}
	}
	return Offers{}
}

// Plugins names what DIM has as plugins, and dim has built in.
type Plugins struct {
	Plugins          []string `json:"plugins"`
	ControllerRoutes []Route  `json:"controllerRoutes"`
	AdminRoutes      []Route  `json:"adminRoutes"`
}

func (s *Server) requestURL(ctx context.Context, workspace string, r ingress.Request) (URLs, error) {
	grant, err := s.projects.WorkspaceGrant(workspace)
	if err != nil {
		return URLs{}, err
	}
	entry, err := s.urls.Request(ctx, grant, r)
	return URLs{[]ingress.Entry{entry}}, err
}

func (s *Server) listURLs(workspace string) (URLs, error) {
	entries, err := s.urls.List(workspace)
	return URLs{entries}, err
}

func (s *Server) revokeURL(workspace, id string) (None, error) {
	if id == "" {
		return None{}, s.urls.RevokeAll(workspace)
	}
	return None{}, s.urls.Revoke(workspace, id)
}

func listPlugins(caller, None) (Plugins, error) {
	below := func(path string, operations []operation) (routes []Route) {
		for _, op := range operations {
			if strings.HasPrefix(op.Path, path) {
				routes = append(routes, op.Route)
			}
		}
		return routes
	}
	return Plugins{[]string{"external-urls", "dns-cloudflare"}, below(URLsPath, workspaceOperations()), below(urlCalls, adminOperations)}, nil
}
