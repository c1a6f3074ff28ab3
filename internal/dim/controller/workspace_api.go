package controller

import (
	"net/http"
	"strconv"
	"strings"

	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/sys/refusal"
)

const gitAuthorProvider = "builtin.git-author"

// Discovery is the reply to GET /api.
type Discovery struct {
	APIVersion int `json:"apiVersion"`
	Workspace  struct {
		Name    string `json:"name"`
		Project string `json:"project"`
	} `json:"workspace"`
	Routes             []DescribedRoute `json:"routes"`
	HostInputProviders []string         `json:"hostInputProviders"`
}

// A Route is one operation of the workspace API.
type Route struct {
	Method  string `json:"method"`
	Path    string `json:"path"`
	Summary string `json:"summary"`
}

// A HostInput asks a provider on the host for one value.
type HostInput struct {
	Key        string `json:"key"`
	Parameters string `json:"parameters,omitempty"`
}

// A HostValue answers a HostInput.
type HostValue struct {
	Value string `json:"value"`
}

type workspaceRoutes struct {
	*Server
	mux    *http.ServeMux
	routes []Route
}

// A caller is a request that carried a valid grant.
type caller struct {
	*http.Request
	project.Grant
}

// route adds an operation that only the holder of a grant can call.
func route[In, Out any](api *workspaceRoutes, r Route, status int, do func(caller, In) (Out, error)) {
	api.routes = append(api.routes, r)
	api.mux.HandleFunc(r.Method+" "+r.Path, func(w http.ResponseWriter, r *http.Request) {
		grant, ok := api.projects.ByControllerToken(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if !ok {
			replyError(w, refusal.Unauthorized("this needs a workspace's valid grant, as Authorization: Bearer $DIM_CONTROLLER_TOKEN"))
			return
		}
		serveJSON(status, func(r *http.Request, in In) (Out, error) { return do(caller{r, grant}, in) })(w, r)
	})
}

func (s *Server) workspaceAPI() http.Handler {
	api := &workspaceRoutes{Server: s, mux: newMux()}
	route(api, Route{"GET", "/api", "Describe this API"}, http.StatusOK, func(c caller, _ None) (Discovery, error) {
		d := Discovery{APIVersion: apiVersion, Routes: api.describe(), HostInputProviders: []string{gitAuthorProvider}}
		d.Workspace.Name, d.Workspace.Project = c.Workspace, c.Project
		return d, nil
	})
	route(api, Route{"POST", "/api/host-inputs/{provider}", "Ask the host for a value"}, http.StatusOK, hostInput)
	api.reviewRoutes()
	api.ciRoutes()
	api.urlRoutes()
	return api.mux
}

func hostInput(c caller, in HostInput) (HostValue, error) {
	if provider := c.PathValue("provider"); provider != gitAuthorProvider {
		return HostValue{}, refusal.NotFound("unknown provider %q (known: %s)", provider, gitAuthorProvider)
	}
	name, email := project.Identity(c.Context())
	value, known := map[string]string{"name": name, "email": email}[in.Key]
	switch {
	case !known || in.Parameters != "":
		return HostValue{}, refusal.New("%s has the keys name and email, and takes no parameters", gitAuthorProvider)
	case value == "":
		return HostValue{}, refusal.New("the host has no Git user.%s", in.Key)
	}
	return HostValue{value}, nil
}

func (c caller) reviewID() review.ID {
	number, _ := strconv.Atoi(c.PathValue("number"))
	return review.ID{Project: c.Project, Number: number}
}

// reviewRoutes take the project from the grant, never from the request. There
// is no route that approves, rejects, merges or closes.
func (api *workspaceRoutes) reviewRoutes() {
	reviews := api.reviews
	route(api, Route{"GET", "/api/reviews", "List active reviews; ?all adds the ended ones"}, http.StatusOK, func(c caller, _ None) ([]review.Review, error) {
		return reviews.List(c.Context(), c.Project, c.URL.Query().Has("all"))
	})
	route(api, Route{"POST", "/api/reviews", "Open a review: {branch, repository?, into?, title?}"}, http.StatusCreated, func(c caller, in review.Proposal) (review.Review, error) {
		in.Project = c.Project
		return reviews.Create(c.Context(), c.Actor(), in)
	})
	route(api, Route{"GET", "/api/reviews/{number}", "Show a review"}, http.StatusOK, func(c caller, _ None) (review.Detail, error) {
		return reviews.Show(c.Context(), c.reviewID())
	})
	route(api, Route{"GET", "/api/reviews/{number}/diff", "Get a review's diff"}, http.StatusOK, func(c caller, _ None) (Diff, error) {
		_, diff, err := api.diff(c.Context(), c.reviewID())
		return diff, err
	})
	route(api, Route{"POST", "/api/reviews/{number}/comments", "Comment on a review: {body}"}, http.StatusCreated, func(c caller, in review.Request) (review.Review, error) {
		return reviews.Comment(c.Context(), c.Actor(), review.Request{ID: c.reviewID(), Body: in.Body})
	})
}
