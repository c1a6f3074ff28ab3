package dim

import (
	"fmt"
	"strings"

	"paddock/internal/box"
	"paddock/internal/dim/ci"
	"paddock/internal/dim/controller"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/dim/workspace"
	"paddock/internal/front/command"
	"paddock/internal/sys/state"
)

// completions never start the controller, which would resume its queue of CI runs.
func (a *app) completions() command.Sources {
	projects := command.Names(func([]string) ([]string, error) {
		root, err := state.DimDir()
		if err != nil {
			return nil, err
		}
		return project.Names(root)
	}, func(name string) string { return name })
	aliases := command.Names(func(args []string) ([]project.Repository, error) {
		p, err := controller.ProjectShow.DoIfRunning(a.Ctx, controller.Named{Name: strings.Join(args, "")})
		return p.Repositories, err
	}, func(r project.Repository) string { return r.Alias })
	workspaces := command.Names(func([]string) ([]*workspace.Workspace, error) {
		m, err := controller.Workspaces(box.Config{})
		if err != nil {
			return nil, err
		}
		return m.List()
	}, func(w *workspace.Workspace) string { return w.Name })
	reviews := command.Names(func(args []string) ([]review.Review, error) {
		return controller.ReviewList.DoIfRunning(a.Ctx, controller.Listing{Project: strings.Join(args, "")})
	}, func(r review.Review) string { return fmt.Sprint(r.Number, "\t", r.Title) })
	runs := command.Names(func(args []string) ([]ci.Run, error) {
		return controller.RunList.DoIfRunning(a.Ctx, controller.Named{Name: strings.Join(args, "")})
	}, func(r ci.Run) string { return fmt.Sprint(r.Number, "\t", r.Status, " ", r.Subject()) })
	unused := command.Words()
	return command.Sources{
		"PROJECT": projects, "--project": projects, "ALIAS": aliases, "WORKSPACE": workspaces, "--workspace": workspaces,
		"NUMBER": reviews, "RUN": runs, "BRANCH": unused, "NAME": unused, "NEW": unused, "TEXT": unused,
		"add ALIAS": unused, "create WORKSPACE": unused, "restore WORKSPACE": unused,
	}
}
