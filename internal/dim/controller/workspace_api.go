package controller

import (
	"net/http"
	"strconv"
	"strings"

	"paddock/internal/dim/ci"
	"paddock/internal/dim/ingress"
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

// A HostInput asks a provider on the host for one value.
type HostInput struct {
	Key        string `json:"key"`
	Parameters string `json:"parameters,omitempty"`
}

type HostValue struct {
	Value string `json:"value"`
}

// workspaceAPI answers only those who hold a workspace grant.
func (s *Server) workspaceAPI() http.Handler {
	mux := newMux()
	for _, op := range workspaceOperations() {
		mux.HandleFunc(op.Method+" "+op.Path, func(w http.ResponseWriter, r *http.Request) {
			grant, ok := s.projects.ByControllerToken(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
			if !ok {
				replyError(w, refusal.Unauthorized("this needs a workspace's valid grant, as Authorization: Bearer $DIM_CONTROLLER_TOKEN"))
				return
			}
			op.serve(w, caller{s, r, grant})
		})
	}
	return mux
}

// workspaceOperations take the project and the workspace from the workspace grant, never from the
// request. None approves, rejects, merges, closes or reopens a review, and those about CI only read.
func workspaceOperations() []operation {
	revokeURL := func(c caller, _ None) (None, error) { return c.revokeURL(c.Workspace, c.PathValue("id")) }
	return []operation{
		newOperation(Route{"GET", "/api", "Describe this API"}, http.StatusOK, discover),
		newOperation(Route{"POST", "/api/host-inputs/{provider}", "Ask the host for a value"}, http.StatusOK, hostInput),
		newOperation(Route{"GET", "/api/reviews", "List active reviews; ?all adds the ended ones"}, http.StatusOK, func(c caller, _ None) ([]review.Summary, error) {
			return c.reviews.Summaries(c.Context(), c.Project, c.URL.Query().Has("all"))
		}),
		newOperation(Route{"POST", "/api/reviews", "Open a review: {branch, repository?, into?, title?}"}, http.StatusCreated, func(c caller, in review.Proposal) (review.Review, error) {
			in.Project = c.Project
			return c.reviews.Create(c.Context(), c.Actor(), in)
		}),
		newOperation(Route{"GET", "/api/reviews/{number}", "Show a review"}, http.StatusOK, func(c caller, _ None) (review.Detail, error) {
			return c.reviews.Show(c.Context(), c.reviewID())
		}),
		newOperation(Route{"GET", "/api/reviews/{number}/diff", "Get a review's diff; ?since-verdict gives only what is new"}, http.StatusOK, func(c caller, _ None) (Diff, error) {
			_, diff, err := c.diff(c.Context(), DiffRequest{c.reviewID(), c.URL.Query().Has("since-verdict")})
			return diff, err
		}),
		newOperation(Route{"POST", "/api/reviews/{number}/comments", "Comment on a review: {body, lines?, commit?}"}, http.StatusCreated, func(c caller, in review.Request) (review.Review, error) {
			return c.reviews.Comment(c.Context(), c.Actor(), review.Request{ID: c.reviewID(), Body: in.Body, Lines: in.Lines, Commit: in.Commit})
		}),
		newOperation(Route{"GET", "/api/reviews/{number}/verdict", "Get the verdict and its comments; ?wait=true waits a little for one, ?reply=true for any comment"}, http.StatusOK, verdict),
		newOperation(Route{"GET", "/api/ci/runs", "List CI runs"}, http.StatusOK, func(c caller, _ None) ([]ci.Run, error) { return c.ci.Runs(c.Project) }),
		newOperation(Route{"GET", "/api/ci/runs/{number}/log", "Read a run's log from ?offset; ?wait=true waits a little for more"}, http.StatusOK, runLog),
		newOperation(Route{"GET", URLsPath, "List this workspace's URLs"}, http.StatusOK, func(c caller, _ None) (URLs, error) { return c.listURLs(c.Workspace) }),
		newOperation(Route{"POST", URLsPath, "Get a URL: {ingress, subdomain?, path?, target: {containers, port, protocol?}}"}, http.StatusCreated, func(c caller, in ingress.Request) (URLs, error) {
			return c.requestURL(c.Context(), c.Workspace, in)
		}),
		newOperation(Route{"DELETE", URLsPath, "Revoke all of this workspace's URLs"}, http.StatusNoContent, revokeURL),
		newOperation(Route{"DELETE", URLsPath + "/{id}", "Revoke one URL"}, http.StatusNoContent, revokeURL),
	}
}

// discover lists the routes, and adds the ingresses to those of URLs. A broken
// configuration offers none, and is named when a URL is requested.
func discover(c caller, _ None) (Discovery, error) {
	d := Discovery{APIVersion: apiVersion, HostInputProviders: []string{gitAuthorProvider}}
	d.Workspace.Name, d.Workspace.Project = c.Workspace, c.Project
	offers, _ := c.urls.Offers()
	for _, op := range workspaceOperations() {
		route := DescribedRoute{Route: op.Route}
		if strings.HasPrefix(op.Path, URLsPath) {
			route.Discovery = &Offers{offers}
		}
		d.Routes = append(d.Routes, route)
	}
	return d, nil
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

func verdict(c caller, _ None) (review.News, error) {
	query := c.URL.Query()
	return c.reviews.Wait(c.Context(), c.Actor(), review.Watch{ID: c.reviewID(), Block: query.Get("wait") == "true", Reply: query.Get("reply") == "true"})
}

func runLog(c caller, _ None) (ci.LogChunk, error) {
	number, err := strconv.Atoi(c.PathValue("number"))
	if err != nil {
		return ci.LogChunk{}, refusal.New("%q is not a run number", c.PathValue("number"))
	}
	query := c.URL.Query()
	offset, _ := strconv.ParseInt(query.Get("offset"), 10, 64)
	return c.ci.Log(c.Context(), ci.Cursor{ID: ci.ID{Project: c.Project, Number: number}, Offset: offset, Wait: query.Get("wait") == "true"})
}
