package dabs

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"paddock/internal/front/doctor"
	"paddock/internal/front/term"
)

func (a *app) doctorCommand() *cobra.Command {
	var asJSON, probe bool
	command := &cobra.Command{
		Use: "doctor [flags]", Short: "Check that boxes work here, and say how to fix what does not", Args: takes(0, 0),
		Long: "It boots real boxes, and asks each configured target. A failure exits 1; a warning is a missing feature.",
		RunE: a.withEngine(func(ctx context.Context, _ []string) error {
			if probe {
				return doctor.Probe(ctx)
			}
			return a.doctor(newSession(ctx).ctx, asJSON)
		}),
	}
	command.Flags().BoolVar(&probe, doctor.ProbeFlag, false, "")
	_ = command.Flags().MarkHidden(doctor.ProbeFlag)
	command.Flags().BoolVar(&asJSON, "json", false, "print an array of findings")
	return command
}

func (a *app) doctor(ctx context.Context, asJSON bool) error {
	checks := append(doctor.Checks(a.engine, a.engine.Dir), doctor.Check{Name: "recipes", Run: a.checkRecipes})
	var findings []doctor.Finding
	healthy, err := doctor.Run(ctx, checks, func(f doctor.Finding) {
		if findings = append(findings, f); !asJSON {
			a.say("%s\n", f.Aligned(checks))
		}
	})
	if err == nil && asJSON {
		err = term.JSONList(a.Out, findings)
	}
	if err == nil && !healthy {
		return exitStatus(statusFailure)
	}
	return err
}

func (a *app) checkRecipes(context.Context) (string, error) {
	registry, err := a.engine.Recipes()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d apply here", len(registry.All())), nil
}
