package dabs

import (
	"fmt"

	"paddock/internal/box/recipe"
	"paddock/internal/front/term"
)

// offerDevContainer asks once whether the project's tasks are to use its dev container.
func (a *app) offerDevContainer(argument string) error {
	registry, err := a.engine.Planner.Recipes()
	if err != nil {
		return err
	}
	offer := registry.Offer()
	if offer == nil || offer.Answer() != recipe.Unanswered {
		return nil
	}
	if entry, err := registry.Find(argument); err != nil || !entry.TakesOffer() {
		return nil // the run says what is wrong with the recipe
	}
	if a.JSON || !a.Interactive() {
		a.Logf("this project's dev container is not used: run this on a terminal to be offered it, or write task: {image: {devcontainer: .}} in dabs.yaml")
		return nil
	}
	a.Notef("This project has a dev container, %s. Its programs could read a task's files, and use its network and its agent's login.", term.Line(offer.File))
	answer := recipe.Declined
	if a.Confirm("Run the project's tasks in it from now on?") {
		answer = recipe.Accepted
	}
	if err := a.Ctx.Err(); err != nil {
		return err
	}
	if err := offer.Keep(answer); err != nil {
		return fmt.Errorf("remember the answer: %w", err)
	}
	a.Notef("To be asked again, run: dabs trust --revoke")
	return nil
}

// forgetOffer reports whether there was an answer about the project's dev container.
func (a *app) forgetOffer() (bool, error) {
	registry, err := a.engine.Planner.Recipes()
	if err != nil {
		return false, err
	}
	offer := registry.Offer()
	if offer == nil || offer.Answer() == recipe.Unanswered {
		return false, nil
	}
	if err := offer.Forget(); err != nil {
		return false, err
	}
	a.Printf("forgotten: whether tasks use %s\n", term.Line(offer.File))
	return true, nil
}
