package dabs

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/plan"
	"paddock/internal/box/query"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

func (a *app) trustCommand() *cobra.Command {
	var revoke bool
	cmd := a.command("trust [flags] [name|path]", "Show what recipes ask for beyond their project, and allow it", func(args []string) error {
		list, err := query.Recipes(a.engine, args...)
		if err != nil {
			return err
		} else if revoke {
			return a.revokeTrust(list)
		}
		return a.giveTrust(list)
	})
	cmd.Long = "Without an argument it covers every recipe that applies here. It also covers the task block, as that lies\n" +
		"on those recipes. A recipe that later asks for more asks again, as does one whose network a box could have widened."
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take the approval back")
	return a.JSONFlag(cmd, "print an array of what was allowed")
}

func (a *app) giveTrust(list query.RecipeList) error {
	var given []trust.Request
	for _, r := range list.Recipes {
		p, err := plan.Resolve(r.Entry, plan.Options{})
		if err != nil && len(list.Recipes) == 1 {
			return err
		} else if err != nil {
			a.Logf("left out: %v", err)
			continue
		}
		if request := a.engine.Trust.Request(p); len(request.Grants) > 0 {
			if err := a.engine.Trust.Approve(p); err != nil {
				return err
			}
			given = append(given, request)
		}
	}
	forTask, err := a.trustTask(list)
	if err != nil {
		return err
	}
	given = append(given, forTask...)
	if a.JSON {
		return command.WriteJSONList(a.Out, given)
	}
	a.printTrusted(given)
	if len(given) == 0 {
		a.Printf("nothing here needs trust\n")
	}
	return nil
}

// trustTask approves what the task block asks for on any of the recipes. It returns one request, or none.
func (a *app) trustTask(list query.RecipeList) ([]trust.Request, error) {
	if list.Task == nil {
		return nil, nil
	}
	var plans []*plan.Plan
	for _, r := range list.Recipes {
		p, err := planForTask(list.Task, r.Entry)
		if err != nil && len(list.Recipes) == 1 {
			return nil, err
		} else if err == nil {
			// Another recipe's fault shows when that is run.
			plans = append(plans, p)
		}
	}
	request, err := a.engine.Trust.ApproveTaskOn(plans)
	if len(request.Grants) == 0 {
		return nil, err
	}
	return []trust.Request{request}, err
}

func planForTask(block *recipe.TaskBlock, entry recipe.Entry) (*plan.Plan, error) {
	entry, err := block.Over(entry)
	if err != nil {
		return nil, err
	}
	return plan.Resolve(entry, plan.Options{})
}

func (a *app) printTrusted(given []trust.Request) {
	for _, request := range given {
		command.WriteGrants(a.Out, "trusted: "+request.Subject+" may", request.Grants)
	}
}

func (a *app) revokeTrust(list query.RecipeList) error {
	var subjects []string
	for _, r := range list.Recipes {
		subjects = append(subjects, plan.TrustSubject(r.Entry))
	}
	if list.Task != nil {
		subjects = append(subjects, plan.TaskSubject(list.Task))
	}
	count := 0
	for _, subject := range subjects {
		if revoked, err := a.engine.Trust.Revoke(subject); err != nil {
			return err
		} else if revoked {
			a.Printf("no longer trusted: %s\n", term.Line(subject))
			count++
		}
	}
	if forgotten, err := a.forgetOffer(); err != nil || forgotten {
		return err
	}
	if count == 0 {
		a.Printf("nothing here was trusted\n")
	}
	return nil
}

// askTrust gets the approval that a plan lacks. Only a person at a terminal can
// give it here. The argument is how the user named the recipe.
func (a *app) askTrust(p *plan.Plan, argument string) error {
	p.Options.TrustAll = command.TrustsAll()
	err := a.engine.Trust.Require(p, func(request trust.Request) bool { return a.AskTrust(request.Subject, request.Grants) })
	var untrusted *box.UntrustedError
	if !errors.As(err, &untrusted) {
		return err
	}
	asker := fmt.Sprintf("recipe %q", p.Recipe.Name)
	if task := p.Recipe.Task; task != nil && untrusted.Subject == plan.TaskSubject(&task.TaskBlock) {
		asker = "the project's task block"
	}
	argument = cmp.Or(argument, p.Recipe.Name)
	return errors.Join(fmt.Errorf("%s is not trusted; to allow this, run: dabs trust %s", asker, term.Quote(argument)), a.Ctx.Err())
}
