package dim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
)

// manifestCommand declares plan or apply. It prints the steps once carryOut has taken them.
func (a *app) manifestCommand(use, short string, carryOut func(name string, steps []project.Step) error) *cobra.Command {
	var file string
	cmd := a.record(use, short, func(args []string) error {
		steps, err := a.planProject(args[0], file)
		if err != nil {
			return err
		}
		if err := carryOut(args[0], steps); err != nil {
			return err
		}
		return command.List(a.Frame, steps, []string{"alias", "action", "detail"}, stepRow)
	})
	cmd.Flags().StringVar(&file, "file", "", "read this manifest `file` instead of the root's")
	return cmd
}

func stepRow(s project.Step) []string { return []string{s.Alias, string(s.Action), s.Detail} }

func (a *app) applyAgreed(name string, steps []project.Step) error {
	if err := a.agree(steps, a.yes); err != nil {
		return err
	}
	transfer, err := a.transfer()
	if err != nil {
		return err
	}
	defer transfer.Close()
	return a.finishProject(name, a.apply(transfer, name, steps))
}

func (a *app) planProject(name, file string) ([]project.Step, error) {
	p, err := a.project(name)
	if err != nil {
		return nil, err
	}
	var manifest project.Manifest
	if file != "" {
		manifest, err = project.ReadManifest(file)
	} else {
		manifest, err = a.rootManifest(name)
	}
	return plan(p, manifest), err
}

// rootManifest reads the manifest on the managed root's branch.
func (a *app) rootManifest(name string) (project.Manifest, error) {
	p, err := a.project(name)
	if err != nil {
		return nil, err
	}
	if p.RootAlias == "" {
		return nil, refusal.New("project %s has no root repository: give a manifest with --file", name)
	}
	root, err := controller.RepoOpen.Do(a.Ctx, forge.Repo{Project: name, Alias: p.RootAlias})
	if err != nil {
		return nil, err
	}
	return project.ManifestAt(a.Ctx, git.Own(root.GitDir), root.DefaultRef)
}

func plan(p project.Project, manifest project.Manifest) []project.Step {
	var steps []project.Step
	for _, spec := range manifest {
		steps = append(steps, p.Plan(spec))
	}
	return steps
}

func changes(steps []project.Step) bool {
	return slices.ContainsFunc(steps, func(s project.Step) bool { return s.Action != project.Unchanged })
}

func conflicts(steps []project.Step) (err error) {
	for _, step := range steps {
		if step.Action == project.Conflict {
			err = errors.Join(err, refusal.New("conflict in %s: %s; nothing was applied", step.Alias, step.Detail))
		}
	}
	return err
}

// agree shows a plan and gets it confirmed, unless that was done with --yes.
func (a *app) agree(steps []project.Step, yes bool) error {
	if err := conflicts(steps); err != nil || yes || !changes(steps) {
		return err
	}
	table := term.NewTable()
	for _, step := range steps {
		table.Row(stepRow(step)...)
	}
	if err := table.Print(a.Err); err != nil {
		return err
	}
	return a.confirm(false, "make the changes above")
}

// apply goes on past an origin that fails, so that one does not hold up the rest.
func (a *app) apply(transfer *project.Transfer, name string, steps []project.Step) error {
	failures := conflicts(steps)
	if failures != nil {
		return failures
	}
	for _, step := range steps {
		if step.Action != project.Unchanged {
			err := a.addRepository(transfer, name, step.Spec)
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func (a *app) addRepository(transfer *project.Transfer, name string, spec project.Spec) error {
	repo, err := controller.RepoDeclare.Do(a.Ctx, controller.Declaration{Project: name, Spec: spec})
	if err != nil || repo.Phase != project.Importing {
		return err
	}
	a.Notef("Importing %s from %s", spec.Alias, spec.URL)
	outcome := controller.Outcome{Repo: forge.Repo{Project: name, Alias: spec.Alias}}
	managed, failure := controller.RepoOpen.Do(a.Ctx, outcome.Repo)
	if failure == nil {
		outcome.DefaultRef, failure = transfer.Import(a.Ctx, managed, spec)
	}
	if failure != nil {
		outcome.Failure, failure = describe(failure), fmt.Errorf("import %s: %w", spec.Alias, failure)
	}
	_, err = controller.RepoImported.Do(a.Ctx, outcome)
	return errors.Join(failure, err)
}
