package controller

import (
	"context"
	"net/http"
	"strings"

	"paddock/internal/dim/ingress"
	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
)

// The admin API of external URLs, POST /v1/external-url/ACTION.
const (
	IngressAdd     Call[ingress.Named, ingress.Notes]         = urlCalls + "ingress-add"
	IngressList    Call[None, []ingress.Info]                 = urlCalls + "ingress-list"
	IngressVerify  Call[Named, []string]                      = urlCalls + "ingress-verify"
	IngressRemove  Call[ingress.Removal, ingress.Notes]       = urlCalls + "ingress-remove"
	ProviderAdd    Call[ingress.NamedProvider, ingress.Notes] = urlCalls + "dns-provider-add"
	ProviderList   Call[None, []ingress.ProviderInfo]         = urlCalls + "dns-provider-list"
	ProviderRemove Call[Named, ingress.Notes]                 = urlCalls + "dns-provider-remove"
	URLDiscover    Call[URLCall, Offers]                      = urlCalls + "discover"
	URLRequest     Call[URLCall, URLs]                        = urlCalls + "request"
	URLList        Call[URLCall, URLs]                        = urlCalls + "list"
	URLRevoke      Call[URLCall, None]                        = urlCalls + "revoke"

	PluginList Call[None, Plugins] = "plugin.list"
)

const (
	urlCalls = "external-url/"
	// URLsPath is the route of URLs in the workspace API.
	URLsPath = "/api/urls"
)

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
	grant, err := s.projects.Grant(workspace)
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

// urlRoutes take the workspace from the grant, never from the request.
func (api *workspaceRoutes) urlRoutes() {
	route(api, Route{"GET", URLsPath, "List this workspace's URLs"}, http.StatusOK, func(c caller, _ None) (URLs, error) {
		return api.listURLs(c.Workspace)
	})
	route(api, Route{"POST", URLsPath, "Get a URL: {ingress, subdomain?, path?, target: {containers, port, protocol?}}"}, http.StatusCreated, func(c caller, in ingress.Request) (URLs, error) {
		return api.requestURL(c.Context(), c.Workspace, in)
	})
	revoke := func(c caller, _ None) (None, error) { return api.revokeURL(c.Workspace, c.PathValue("id")) }
	route(api, Route{"DELETE", URLsPath, "Revoke all of this workspace's URLs"}, http.StatusNoContent, revoke)
	route(api, Route{"DELETE", URLsPath + "/{id}", "Revoke one URL"}, http.StatusNoContent, revoke)
}

// describe adds the ingresses to the routes of URLs. A broken configuration
// offers none, and is named when a URL is requested.
func (api *workspaceRoutes) describe() (described []DescribedRoute) {
	offers, _ := api.urls.Offers()
	for _, r := range api.routes {
		described = append(described, DescribedRoute{Route: r})
		if strings.HasPrefix(r.Path, URLsPath) {
			described[len(described)-1].Discovery = &Offers{offers}
		}
	}
	return described
}

// pluginCall handles a call, and adds it to what `plugin list` reports.
func pluginCall[In, Out any](mux *http.ServeMux, p *Plugins, c Call[In, Out], summary string, do func(context.Context, In) (Out, error)) {
	p.AdminRoutes = append(p.AdminRoutes, Route{http.MethodPost, c.path(), summary})
	c.handle(mux, do)
}

// forWorkspace refuses a workspace that does not exist.
func forWorkspace[Out any](s *Server, do func(context.Context, URLCall) (Out, error)) func(context.Context, URLCall) (Out, error) {
	return func(ctx context.Context, in URLCall) (out Out, err error) {
		if in.Workspace != "" {
			if _, err = s.projects.Grant(in.Workspace); project.IsMissing(err) {
				return out, refusal.NotFound("there is no workspace %q: see `dim workspace list`", in.Workspace)
			} else if refusal.Is(err) {
				return out, err
			}
		}
		return do(ctx, in)
	}
}

func (s *Server) urlCalls(mux *http.ServeMux) {
	api := &workspaceRoutes{Server: s, mux: http.NewServeMux()}
	api.urlRoutes()
	p := &Plugins{Plugins: []string{"external-urls", "dns-cloudflare"}, ControllerRoutes: api.routes}
	PluginList.handle(mux, func(context.Context, None) (Plugins, error) { return *p, nil })

	pluginCall(mux, p, IngressAdd, "Add or replace an ingress", s.urls.Add)
	pluginCall(mux, p, IngressList, "List ingresses", func(context.Context, None) ([]ingress.Info, error) { return s.urls.Ingresses() })
	pluginCall(mux, p, IngressVerify, "Check an ingress", func(ctx context.Context, in Named) ([]string, error) { return s.urls.Verify(ctx, in.Name) })
	pluginCall(mux, p, IngressRemove, "Remove an ingress", s.urls.Remove)
	pluginCall(mux, p, ProviderAdd, "Add or replace a DNS provider", s.urls.AddProvider)
	pluginCall(mux, p, ProviderList, "List DNS providers", func(context.Context, None) ([]ingress.ProviderInfo, error) { return s.urls.Providers() })
	pluginCall(mux, p, ProviderRemove, "Remove a DNS provider", func(_ context.Context, in Named) (ingress.Notes, error) { return s.urls.RemoveProvider(in.Name) })
	pluginCall(mux, p, URLDiscover, "List the ingresses on offer", forWorkspace(s, func(context.Context, URLCall) (Offers, error) {
		offers, err := s.urls.Offers()
		return Offers{offers}, err
	}))
	pluginCall(mux, p, URLRequest, "Get a URL for a workspace", forWorkspace(s, func(ctx context.Context, in URLCall) (URLs, error) {
		return s.requestURL(ctx, in.Workspace, in.Request)
	}))
	pluginCall(mux, p, URLList, "List URLs", forWorkspace(s, func(_ context.Context, in URLCall) (URLs, error) { return s.listURLs(in.Workspace) }))
	pluginCall(mux, p, URLRevoke, "Revoke URLs", forWorkspace(s, func(_ context.Context, in URLCall) (None, error) { return s.revokeURL(in.Workspace, in.ID) }))
}
