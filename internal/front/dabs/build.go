package dabs

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/front/term"
	"paddock/internal/image"
)

// imageProgress shows pulls and builds on stderr.
func (a *app) imageProgress(allOutput bool) image.Progress {
	shown := term.NewProgress(a.Err)
	shown.AllOutput = allOutput
	return image.Progress{Note: shown.Note, Transfer: shown.Transfer, Output: shown, Done: shown.Done}
}

func (a *app) buildCommand() *cobra.Command {
	var options box.BuildOptions
	var asJSON bool
	command := &cobra.Command{
		Use:   "build [flags] [name|path]",
		Short: "Pull or build a recipe's image",
		Long:  "A boot does this by itself when something has changed. Steps whose inputs are the same do not run again.",
		Args:  takes(0, 1),
		RunE: a.withEngine(func(ctx context.Context, args []string) error {
			built, err := a.build(newSession(ctx).ctx, strings.Join(args, ""), options)
			switch {
			case err != nil:
				return err
			case asJSON:
				return term.JSON(a.Out, built)
			}
			a.say("%s\n", strings.TrimSpace(built.Name+" "+shortID(built)))
			return nil
		}),
	}
	command.Flags().BoolVar(&options.Pull, "pull", false, "ask registries for newer images")
	command.Flags().BoolVar(&options.NoCache, "no-cache", false, "run every step again")
	command.Flags().BoolVar(&asJSON, "json", false, "print the image")
	return command
}

func (a *app) build(ctx context.Context, argument string, options box.BuildOptions) (built image.Image, err error) {
	registry, err := a.engine.Recipes()
	if err != nil {
		return built, err
	}
	entry, err := registry.Find(argument)
	if err != nil {
		return built, err
	}
	plan, err := box.Resolve(entry, box.Options{})
	if err == nil {
		err = a.engine.CheckBuild(plan)
	}
	if err == nil {
		err = a.askTrust(ctx, plan, argument)
	}
	if err != nil {
		return built, err
	}
	a.engine.Progress = a.imageProgress(true)
	return a.engine.Build(ctx, plan, options)
}

func shortID(i image.Image) string { return i.ID[:min(len(i.ID), 12)] }
