package dabs

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/front/term"
)

func (a *app) trustCommand() *cobra.Command {
	var revoke, asJSON bool
	command := &cobra.Command{
		Use:   "trust [flags] [name|path]",
		Short: "Show what recipes ask for beyond their project, and allow it",
		Long: "Without an argument it covers every recipe that applies here. A recipe that later asks for more asks again,\n" +
			"as does one whose network a box could have widened.",
		Args: takes(0, 1),
		RunE: a.withEngine(func(_ context.Context, args []string) error {
			_, entries, err := a.chooseRecipes(args)
			if err != nil {
				return err
			} else if revoke {
				return a.revokeTrust(entries)
			}
			return a.giveTrust(entries, asJSON)
		}),
	}
	command.Flags().BoolVar(&revoke, "revoke", false, "take the approval back")
	command.Flags().BoolVar(&asJSON, "json", false, "print an array of what was allowed")
	return command
}

func (a *app) giveTrust(entries []recipe.Entry, asJSON bool) error {
	var given []trust.Request
	for _, entry := range entries {
		plan, err := box.Resolve(entry, box.Options{})
		if err != nil && len(entries) == 1 {
			return err
		} else if err != nil {
			a.tell("dabs: left out: %v\n", err)
			continue
		}
		if request := a.engine.TrustRequest(plan); len(request.Grants) > 0 {
			if err := a.engine.Approve(plan); err != nil {
				return err
			}
			given = append(given, request)
		}
	}
	if asJSON {
		return term.JSONList(a.Out, given)
	}
	for _, request := range given {
		printGrants(a.Out, "trusted: %s may\n", request)
	}
	if len(given) == 0 {
		a.say("nothing here needs trust\n")
	}
	return nil
}

func (a *app) revokeTrust(entries []recipe.Entry) error {
	count := 0
	for _, entry := range entries {
		subject := box.TrustSubject(entry)
		if revoked, err := a.engine.Trust.Revoke(subject); err != nil {
			return err
		} else if revoked {
			a.say("no longer trusted: %s\n", term.Line(subject))
			count++
		}
	}
	if count == 0 {
		a.say("nothing here was trusted\n")
	}
	return nil
}

func printGrants(w io.Writer, heading string, request trust.Request) {
	term.Printf(w, heading, term.Line(request.Subject))
	for _, grant := range request.Grants {
		term.Printf(w, "  %s\n", term.Line(grant))
	}
}

// askTrust gets the approval that a plan lacks. Only a person at a terminal can
// give it here. The argument is how the user named the recipe.
func (a *app) askTrust(ctx context.Context, plan *box.Plan, argument string) error {
	plan.Options.TrustAll = term.TrustsAll()
	if a.engine.Trusts(plan) {
		return nil
	}
	request := a.engine.TrustRequest(plan)
	printGrants(a.Err, "%s asks to\n", request)
	if a.Interactive() && a.Confirm(ctx, "Trust it?") {
		return a.engine.Approve(plan)
	}
	if argument == "" {
		argument = plan.Name
	}
	return errors.Join(fmt.Errorf("recipe %q is not trusted; to allow this, run: dabs trust %s", plan.Name, term.Quote(argument)), ctx.Err())
}
