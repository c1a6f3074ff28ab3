package dim

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/sys/refusal"
)

type createOptions struct {
	specOptions
	root, url, file string
}

func (a *app) projectCreateCommand() *cobra.Command {
	var o createOptions
	cmd := a.record("create PROJECT", "Create a project, or resume one that failed", func(args []string) error { return a.createProject(args[0], o) })
	cmd.Example = `  dim project create acme --url URL --ref main --apply-repos   # from .dim/repos.yml
  dim project create acme --root app --url URL --protect main  # without a manifest
  dim project create acme --repos repos.yml --yes              # from a local manifest`
	o.addFlags(cmd)
	cmd.Flags().StringVar(&o.url, "url", "", "the root repository's origin")
	cmd.Flags().StringVar(&o.root, "root", "", "the root's `alias`, instead of reading it from a manifest")
	cmd.Flags().StringVar(&o.file, "repos", "", "create from this local manifest `file`")
	return a.yesFlag(cmd)
}

func (o createOptions) check() error {
	switch {
	case o.file != "" && (o.root != "" || o.url != "" || o.ref != "" || o.protect != nil || o.mirror || o.apply || o.skip):
		return refusal.New("--repos takes everything from its file: leave out the other flags")
	case o.root == "" && (o.protect != nil || o.mirror):
		return refusal.New("--protect and --mirror need --root; otherwise %s sets the policy", project.ManifestPath)
	case o.root == "" && o.url == "" && (o.ref != "" || o.apply):
		return refusal.New("--ref and --apply-repos need --url or --root")
	}
	return nil
}

func (a *app) createProject(name string, o createOptions) error {
	root, err := o.spec(o.root, o.url, true)
	badName := project.CheckName("project name", name)
	badFlags := o.check()
	if err := errors.Join(badName, badFlags, err); err != nil {
		return err
	}
	existing, err := a.project(name)
	if err != nil && !project.IsMissing(err) {
		return err
	}
	if err := existing.CheckNew(); err != nil {
		return err
	}
	transfer, err := a.transfer()
	if err != nil {
		return err
	}
	defer transfer.Close()

	// Bad input leaves nothing behind. An origin that cannot be reached leaves a
	// project in phase error, for the same command to resume.
	manifest, failure := a.initialManifest(transfer, existing, root, o)
	if refusal.Is(failure) {
		return failure
	}
	if _, err := controller.ProjectBegin.Do(a.Ctx, controller.Named{Name: name}); err != nil {
		return err
	}
	if failure == nil {
		failure = a.populate(transfer, name, manifest, o)
	}
	if err := a.finishProject(name, failure); err != nil {
		if !refusal.Is(err) {
			a.Notef("Project %s is unfinished: the same command resumes it.", name)
		}
		return err
	}
	return a.showProject(name)
}

func (a *app) finishProject(name string, failure error) error {
	outcome := controller.Outcome{Repo: forge.Repo{Project: name}, Failure: describe(failure)}
	_, err := controller.ProjectFinish.Do(a.Ctx, outcome)
	return errors.Join(failure, err)
}

func describe(failure error) string {
	if failure == nil {
		return ""
	}
	text := failure.Error()
	return text[:min(len(text), 4000)]
}

func (a *app) initialManifest(transfer *project.Transfer, existing project.Project, root project.Spec, o createOptions) (project.Manifest, error) {
	switch {
	case o.file != "":
		manifest, err := project.ReadManifest(o.file)
		if err != nil {
			return nil, err
		}
		if _, err := manifest.Root(); err != nil {
			return nil, err
		}
		return manifest, a.agree(plan(existing, manifest), a.yes)
	case o.root != "":
		return project.Manifest{root}, root.Check()
	case root.URL == "":
		return nil, nil
	}
	source, err := transfer.Open(a.Ctx, root.URL, false, "")
	if err != nil {
		return nil, err
	}
	return source.Manifest(a.Ctx, root.Ref)
}

func (a *app) populate(transfer *project.Transfer, name string, manifest project.Manifest, o createOptions) error {
	if manifest == nil {
		return nil
	}
	if err := a.addRepository(transfer, name, manifest[0]); err != nil {
		return err
	}
	if o.root != "" {
		return a.offerRootManifest(transfer, name, o.specOptions)
	}
	o.apply = o.apply || o.file != ""
	return a.offer(transfer, name, manifest[1:], o.specOptions)
}

// offerRootManifest offers what the manifest of a root that was named by hand
// lists besides that root.
func (a *app) offerRootManifest(transfer *project.Transfer, name string, o specOptions) error {
	if o.skip {
		return nil
	}
	manifest, err := a.rootManifest(name)
	switch {
	case project.IsMissing(err):
		return nil
	case refusal.Is(err) && !o.apply:
		a.Notef("The root's manifest was not used: %v", err)
		return nil
	case err != nil:
		return err
	}
	return a.offer(transfer, name, slices.DeleteFunc(manifest, func(s project.Spec) bool { return s.Root }), o)
}

// offer adds the rest of a manifest if the flags, or else the person, say so.
func (a *app) offer(transfer *project.Transfer, name string, rest project.Manifest, o specOptions) error {
	p, err := a.project(name)
	steps := plan(p, rest)
	if err != nil || o.skip || !changes(steps) {
		return err
	}
	if !o.apply && (!a.Interactive() || a.agree(steps, false) != nil) {
		a.Notef("The manifest lists more repositories: `dim repo apply %s --yes` adds them.", name)
		return nil
	}
	return a.apply(transfer, name, steps)
}
