package dabs

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"paddock/internal/front/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := doctor.Command(a.Frame, "doctor [flags]", "Check that boxes work here, and say how to fix what does not", a.doctorChecks, doctor.Finding.Aligned)
	cmd.Long = "It boots real boxes, and asks each configured target. A failure exits 1; a warning is a missing feature."
	return a.JSONFlag(cmd, "print an array of findings")
}

func (a *app) doctorChecks() ([]doctor.Check, error) {
	if err := a.openEngine(); err != nil {
		return nil, err
	}
	// This is the one command that repairs without removing anything, so listings point to it.
	a.engine.Remover.Repair()
	return append(doctor.Checks(a.engine, a.engine.Dir), doctor.Check{Name: "recipes", Run: a.checkRecipes}), nil
}

func (a *app) checkRecipes(context.Context) (string, error) {
	registry, err := a.engine.Planner.Recipes()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d apply here", len(registry.All())), nil
}
