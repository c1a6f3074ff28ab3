package dabs

import (
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/plan"
	"paddock/internal/box/query"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/image"
)

func (a *app) buildCommand() *cobra.Command {
	var options box.BuildOptions
	var forTasks bool
	cmd := a.command("build [flags] [name|path]", "Pull or build a recipe's image, and run its setup", func(args []string) error {
		a.CatchSignals()
		a.note = unrepeated(a.note)
		built, err := a.build(strings.Join(args, ""), forTasks, options)
		if err != nil {
			return err
		}
		return command.Result(a.Frame, built, "%s\n", strings.TrimSpace(built.Name+" "+shortID(built)))
	})
	cmd.Long = "A boot does this by itself when something has changed. Steps whose inputs are the same do not run again."
	cmd.Flags().BoolVar(&options.Pull, "pull", false, "ask registries for newer images")
	cmd.Flags().BoolVar(&options.NoCache, "no-cache", false, "run every step and the setup again, from nothing")
	cmd.Flags().BoolVar(&forTasks, "task", false, "make the image and the warm state that dabs run would use")
	return a.JSONFlag(cmd, "print the image")
}

func (a *app) build(argument string, forTasks bool, options box.BuildOptions) (built image.Image, err error) {
	p, err := a.planBuild(argument, forTasks)
	if err != nil {
		return built, err
	}
	if err := a.askTrust(p, argument); err != nil {
		return built, err
	}
	a.engine.Images.Progress = a.Progress(true)
	if built, err = a.engine.Images.Build(a.Ctx, p, options); err != nil || !p.MayHaveSetup() {
		return built, err
	}
	state, err := a.engine.Launcher.Prewarm(a.Ctx, p, options.NoCache)
	if state != nil {
		a.Notef("the warm state is ready (%s)", term.Size(state.Size))
	}
	return built, err
}

// planBuild plans a whole box only if one may have to boot, so that an image can be built before its box's sources exist.
func (a *app) planBuild(argument string, forTasks bool) (*plan.Plan, error) {
	if forTasks {
		return a.tasks.PlanAny(argument)
	}
	list, err := query.Recipes(a.engine, argument)
	if err != nil {
		return nil, err
	}
	entry := list.Recipes[0].Entry
	p, err := plan.Resolve(entry, plan.Options{})
	if err != nil {
		return nil, err
	}
	if err := a.engine.Images.CheckBuild(p); err != nil || !p.Recipe.Setup.HasCommand() {
		return p, err
	}
	return a.engine.Planner.Plan(entry, plan.Options{})
}
