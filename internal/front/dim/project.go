package dim

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/front/command"
	"paddock/internal/sys/visible"
)

func (a *app) projectCommands() *cobra.Command {
	purge := a.Command("purge PROJECT", "Delete a project with its repositories, reviews and log", func(args []string) error {
		if err := a.confirm(a.yes, "delete every repository of "+args[0]+" for good"); err != nil {
			return err
		}
		_, err := controller.ProjectPurge.Do(a.Ctx, controller.Named{Name: args[0]})
		return err
	})
	return command.Group("project", "Create and manage projects", a.projectCreateCommand(), a.projectTrustCommand(), a.yesFlag(purge),
		a.record("warm PROJECT", "List the warm states that a project's setup has left", a.withWorkspaces(a.listWarm)),
		a.Command("prune PROJECT", "Delete the warm states that no workspace or run uses", a.withWorkspaces(a.pruneWarm)),
		a.record("list", "List projects", a.listProjects),
		a.record("show PROJECT", "Show a project", func(args []string) error { return a.showProject(args[0]) }),
		a.record("log PROJECT", "Show every push, refusal, approval and merge", a.projectLog),
		a.Command("remove PROJECT", "Forget a project, and keep its data", func(args []string) error {
			_, err := controller.ProjectRemove.Do(a.Ctx, controller.Named{Name: args[0]})
			if err == nil {
				a.Notef("Removed %s and kept its data: create it again to get it back, or `dim project purge %[1]s` to delete it.", args[0])
			}
			return err
		}))
}

func (a *app) project(name string) (project.Project, error) {
	return controller.ProjectShow.Do(a.Ctx, controller.Named{Name: name})
}

func (a *app) listProjects([]string) error {
	return printAll(a, controller.ProjectList, controller.None{}, []string{"name", "phase", "gitNamespace", "rootRepositoryAlias", "rootRef"}, func(p project.Project) []string {
		return []string{p.Name, string(p.Phase), p.GitNamespace, p.RootAlias, p.RootRef}
	})
}

func (a *app) showProject(name string) error {
	p, err := a.project(name)
	if err != nil {
		return err
	}
	var aliases []string
	for _, repo := range p.Repositories {
		aliases = append(aliases, repo.Alias)
	}
	return printRecord(a, p, "name", p.Name, "id", p.ID, "phase", string(p.Phase), "error", p.Error, "gitNamespace", p.GitNamespace,
		"rootRepositoryAlias", p.RootAlias, "rootRef", p.RootRef, "repositories", strings.Join(aliases, ", "),
		"createdAt", p.CreatedAt.Format(time.RFC3339), "updatedAt", p.UpdatedAt.Format(time.RFC3339))
}

func (a *app) projectLog(args []string) error {
	return printAll(a, controller.ProjectLog, controller.Named{Name: args[0]}, []string{"time", "event", "actor", "repository", "what"}, func(e project.Event) []string {
		var what []string
		if e.Review != 0 {
			what = append(what, fmt.Sprintf("#%d", e.Review))
		}
		commits := forge.Abbrev(e.Commit)
		if e.Old != "" {
			commits = forge.Abbrev(e.Old) + ".." + commits
		}
		what = append(what, forge.Short(e.Ref), commits, visible.Line(e.Detail))
		return []string{e.Time.Local().Format(time.DateTime), e.Kind, e.Actor, e.Repo, strings.Join(strings.Fields(strings.Join(what, " ")), " ")}
	})
}
