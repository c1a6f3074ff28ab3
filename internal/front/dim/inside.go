package dim

import (
	"net/http"
	"strconv"
	"strings"

	"paddock/internal/dim/controller"
	"paddock/internal/sys/refusal"
)

// Some commands also run inside a workspace. There they use the workspace API,
// with the workspace's own credentials, and not the host's admin API.

// hostOrWorkspace makes a call as the host, or asks its route with a workspace's grant.
func hostOrWorkspace[In, Out any](a *app, call controller.Call[In, Out], in In, method, route string) (Out, error) {
	if controller.InWorkspace() {
		return controller.Ask[Out](a.Ctx, method, route, in)
	}
	return call.Do(a.Ctx, in)
}

// checkOwn refuses, inside a workspace, the name of another project or workspace.
// The API would ignore the name, and answer for the caller's own. Either may be empty.
func (a *app) checkOwn(project, workspace string) error {
	if project+workspace == "" || !controller.InWorkspace() {
		return nil
	}
	api, err := controller.Ask[controller.Discovery](a.Ctx, http.MethodGet, "/api", controller.None{})
	switch {
	case err != nil:
		return err
	case project != "" && project != api.Workspace.Project:
		return refusal.New("this workspace belongs to project %s, not %s", api.Workspace.Project, project)
	case workspace != "" && workspace != api.Workspace.Name:
		return refusal.New("this is workspace %s, which cannot act for %s: leave out --workspace", api.Workspace.Name, workspace)
	}
	return nil
}

// projectArg is optional inside a workspace, whose credentials name the project.
func projectArg() string {
	if controller.InWorkspace() {
		return "[PROJECT]"
	}
	return "PROJECT"
}

// splitProject reads a projectArg and the one argument after it.
func splitProject(args []string) (project, last string) {
	return strings.Join(args[:len(args)-1], ""), args[len(args)-1]
}

// parseNumber reads the number of a review or a run, and gives 0 for anything else.
func parseNumber(arg string) int {
	number, err := strconv.Atoi(strings.TrimPrefix(arg, "#"))
	if err != nil {
		return 0
	}
	return max(number, 0)
}
