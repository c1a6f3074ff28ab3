package dim

import (
	"fmt"
	"os"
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

func (a *app) completions() command.Sources {
	projects := namesOf(func([]string) ([]project.Project, error) { return controller.ProjectList.Do(a.Ctx, controller.None{}) },
		func(p project.Project) string { return p.Name })
	aliases := namesOf(func(args []string) ([]project.Repository, error) {
		if len(args) == 0 {
			return nil, nil
		}
		p, err := a.project(args[0])
		return p.Repositories, err
	}, func(r project.Repository) string { return r.Alias })
	workspaces := namesOf(func([]string) ([]*workspace.Workspace, error) {
		m, err := controller.Workspaces(box.Config{})
		if err != nil {
			return nil, err
		}
		return m.List()
	}, func(w *workspace.Workspace) string { return w.Name })
	reviews := namesOf(func(args []string) ([]review.Review, error) {
		return controller.ReviewList.Do(a.Ctx, controller.Listing{Project: strings.Join(args, "")})
	}, func(r review.Review) string { return fmt.Sprint(r.Number, "\t", r.Title) })
	runs := namesOf(func(args []string) ([]ci.Run, error) {
		return controller.RunList.Do(a.Ctx, controller.Named{Name: strings.Join(args, "")})
	}, func(r ci.Run) string { return fmt.Sprint(r.Number, "\t", r.Status, " ", r.Subject()) })
	unused := func([]string, string) []string { return []string{} }
	return command.Sources{
		"PROJECT": projects, "--project": projects, "ALIAS": aliases, "WORKSPACE": workspaces, "--workspace": workspaces,
		"NUMBER": reviews, "RUN": runs, "BRANCH": unused, "NAME": unused, "NEW": unused, "TEXT": unused,
		"add ALIAS": unused, "create WORKSPACE": unused, "restore WORKSPACE": unused,
	}
}

func namesOf[T any](list func(args []string) ([]T, error), name func(T) string) command.Source {
	return func(args []string, _ string) []string {
		names := []string{}
		// A Tab starts no controller for someone who has never used dim.
		root, _ := state.DimDir()
		if _, err := os.Stat(root); err != nil {
			return names
		}
		items, _ := list(args)
		for _, item := range items {
			names = append(names, name(item))
		}
		return names
	}
}
