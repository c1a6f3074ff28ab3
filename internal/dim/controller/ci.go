package controller

import (
	"context"
	"net/http"
	"strconv"

	"paddock/internal/dim/ci"
	"paddock/internal/sys/refusal"
)

// The admin API's calls for CI.
const (
	RunnerEnable  Call[ci.Settings, ci.Runner] = "runner.enable"
	RunnerShow    Call[Named, ci.Runner]       = "runner.show"
	RunnerList    Call[None, []ci.Runner]      = "runner.list"
	RunnerStop    Call[Named, ci.Runner]       = "runner.stop"
	RunnerDisable Call[Named, None]            = "runner.disable"

	RunList  Call[Named, []ci.Run]        = "run.list"
	RunLog   Call[ci.Cursor, ci.LogChunk] = "run.log"
	RunAgain Call[ci.ID, ci.Run]          = "run.again"

	SecretSet    Call[ci.Secret, None] = "secret.set"
	SecretList   Call[Named, []string] = "secret.list"
	SecretRemove Call[ci.Secret, None] = "secret.remove"
)

func (s *Server) ciCalls(mux *http.ServeMux) {
	c := s.ci
	RunnerEnable.handle(mux, func(_ context.Context, in ci.Settings) (ci.Runner, error) { return c.Enable(in) })
	RunnerShow.handle(mux, func(_ context.Context, in Named) (ci.Runner, error) { return c.Runner(in.Name) })
	RunnerList.handle(mux, func(context.Context, None) ([]ci.Runner, error) { return c.Runners() })
	RunnerStop.handle(mux, func(_ context.Context, in Named) (ci.Runner, error) { return c.Stop(in.Name) })
	RunnerDisable.handle(mux, func(_ context.Context, in Named) (None, error) { return None{}, c.Disable(in.Name) })
	RunList.handle(mux, func(_ context.Context, in Named) ([]ci.Run, error) { return c.Runs(in.Name) })
	RunLog.handle(mux, c.Log)
	RunAgain.handle(mux, func(_ context.Context, id ci.ID) (ci.Run, error) { return c.Rerun(id) })
	SecretSet.handle(mux, func(_ context.Context, in ci.Secret) (None, error) { return None{}, c.SetSecret(in) })
	SecretList.handle(mux, func(_ context.Context, in Named) ([]string, error) { return c.SecretNames(in.Name) })
	SecretRemove.handle(mux, func(_ context.Context, in ci.Secret) (None, error) { return None{}, c.RemoveSecret(in) })
}

// ciRoutes only read, and take the project from the grant.
func (api *workspaceRoutes) ciRoutes() {
	route(api, Route{Method: "GET", Path: "/api/ci/runs", Summary: "List CI runs"}, http.StatusOK, func(c caller, _ None) ([]ci.Run, error) {
		return api.ci.Runs(c.Project)
	})
	route(api, Route{Method: "GET", Path: "/api/ci/runs/{number}/log", Summary: "Read a run's log from ?offset; ?wait=true waits a little for more"}, http.StatusOK, func(c caller, _ None) (ci.LogChunk, error) {
		number, err := strconv.Atoi(c.PathValue("number"))
		if err != nil {
			return ci.LogChunk{}, refusal.New("%q is not a run number", c.PathValue("number"))
		}
		query := c.URL.Query()
		offset, _ := strconv.ParseInt(query.Get("offset"), 10, 64)
		return api.ci.Log(c.Context(), ci.Cursor{ID: ci.ID{Project: c.Project, Number: number}, Offset: offset, Wait: query.Get("wait") == "true"})
	})
}
