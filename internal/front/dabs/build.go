package dabs

import (
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/plan"
	"paddock/internal/front/command"
	"paddock/internal/image"
)

func (a *app) buildCommand() *cobra.Command {
	var options box.BuildOptions
	cmd := a.command("build [flags] [name|path]", "Pull or build a recipe's image", func(args []string) error {
		a.CatchSignals()
		built, err := a.build(strings.Join(args, ""), options)
		if err != nil {
			return err
		}
		return command.Result(a.Frame, built, "%s\n", strings.TrimSpace(built.Name+" "+shortID(built)))
	})
	cmd.Long = "A boot does this by itself when something has changed. Steps whose inputs are the same do not run again."
	cmd.Flags().BoolVar(&options.Pull, "pull", false, "ask registries for newer images")
	cmd.Flags().BoolVar(&options.NoCache, "no-cache", false, "run every step again")
	return a.JSONFlag(cmd, "print the image")
}

func (a *app) build(argument string, options box.BuildOptions) (built image.Image, err error) {
	registry, err := a.engine.Planner.Recipes()
	if err != nil {
		return built, err
	}
	entry, err := registry.Find(argument)
	if err != nil {
		return built, err
	}
	p, err := plan.Resolve(entry, plan.Options{})
	if err == nil {
		err = a.engine.Images.CheckBuild(p)
	}
	if err == nil {
		err = a.askTrust(p, argument)
	}
	if err != nil {
		return built, err
	}
	a.engine.Images.Progress = a.Progress(true)
	return a.engine.Images.Build(a.Ctx, p, options)
}

func shortID(i image.Image) string { return i.ID[:min(len(i.ID), 12)] }
