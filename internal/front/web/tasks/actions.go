package tasks

import (
	"context"
	"errors"
	"fmt"

	"paddock/internal/box"
	"paddock/internal/change/check"
	"paddock/internal/change/land"
	"paddock/internal/front/taskview"
	"paddock/internal/front/term"
	"paddock/internal/front/web"
	"paddock/internal/sys/refusal"
	"paddock/internal/task"
)

func offersOf(t *task.Task, p *box.Proposal) []web.Offer {
	run := web.Offer{Name: "check", Label: "Run the checks", Tone: web.Plain}
	if p.Tree == "" {
		run.Disabled = "the work cannot be merged"
	}
	failure := toAgent(t, web.Offer{Name: "send-failure", Label: "Send the failure", Tone: web.Plain})
	if t.Check != check.Failed {
		failure.Disabled = "no check has failed on this version"
	}
	return []web.Offer{
		run, failure,
		{Name: "seen", Label: "Mark as seen", Tone: web.Plain},
		toAgent(t, web.Offer{Name: "send", Label: "Send to the agent", Tone: web.Good, Sends: true, NeedsText: true}),
		landOffer(t, p),
	}
}

func hasEnded(t *task.Task) bool { return t.Status == box.Stopped || t.Status == box.Exited }

// toAgent asks first wherever typing a message on the task's terminal may do more than the person expects.
func toAgent(t *task.Task, offer web.Offer) web.Offer {
	switch {
	case hasEnded(t) && !t.IsAgent():
		offer.Disabled = web.Line("the command of " + t.Name + " has ended")
	case hasEnded(t):
		offer.Question = web.Line(t.Name + " has ended. Resume it, and send this?")
	case !t.IsAgent():
		offer.Question = web.Line("The command of " + t.Name + " is not an agent. Type the message on its terminal all the same?")
	case t.Status == box.Waiting:
		offer.Question = web.Line(taskview.Sentence(t.Name, t.Standing) + " · The message and Enter will be typed as the answer. Send it?")
	}
	return offer
}

func landOffer(t *task.Task, p *box.Proposal) web.Offer {
	onto := term.Tilde(p.Onto)
	offer := web.Offer{
		Name: "land", Label: "Land", Tone: web.Good, Lands: true,
		Question: web.Line(fmt.Sprintf("Land %s at `%s` on %s?", t.Name, p.Label(), onto)),
	}
	switch {
	case p.Tree == "":
		offer.Disabled = web.Line("the work cannot be merged with " + onto)
	case len(p.Files) == 0:
		offer.Disabled = web.Line("it would not change " + onto)
	}
	if p.Head != "" {
		offer.Options = append(offer.Options, web.Option{Name: "squash", Label: "Squash it into one commit"})
	}
	if t.Check == check.Failed {
		offer.Options = append(offer.Options, web.Option{Name: "no-check", Label: "Land although its checks fail", IsRequired: true})
	} else if t.Check != check.Passed {
		offer.Question += " Any checks of the project must pass first."
	}
	if doubt := taskview.Doubt(t.Standing); doubt != "" {
		offer.Options = append(offer.Options, web.Option{Name: "unfinished", Label: web.Line("Land although it " + doubt), IsRequired: true})
	}
	return offer
}

func (s source) Act(ctx context.Context, name string, action web.Action) (string, error) {
	t, err := s.find(ctx, name)
	if err != nil {
		return "", err
	}
	outcome, err := s.act(s.life, t, action)
	if errors.Is(err, task.ErrMoved) || errors.Is(err, task.ErrLookMoved) {
		return "", action.Moved()
	}
	return outcome, refusal.Wrap(err)
}

func (s source) act(ctx context.Context, t *task.Task, action web.Action) (string, error) {
	switch action.Name {
	case "seen":
		return fmt.Sprintf("You marked `%s` as seen.", action.Label), t.NoteLook(ctx, action.Version, task.Look{})
	case "send":
		if err := s.wake(ctx, t); err != nil {
			return "", err
		}
		return "Your review was sent to " + t.Name + ".", t.NoteLook(ctx, action.Version, task.Look{Remark: action.Body, Comments: action.Comments})
	case "check":
		return s.check(ctx, t)
	case "send-failure":
		return "The failure was sent to " + t.Name + ".", s.sendFailure(ctx, t)
	case "land":
		s.engine.Remover.Repair()
		return fmt.Sprintf("You landed `%s`.", action.Label), s.tasks.LandShown(ctx, task.LandRequest{
			Names: []string{t.Name}, Shown: action.Shown.Tree, ShownCommit: action.Shown.Commit,
			Squash: land.Squash{Wanted: action.Has("squash")}, NoCheck: action.Has("no-check"),
		})
	}
	return "", fmt.Errorf("there is no action %q", action.Name)
}

// wake resumes an agent that has ended. A recipe that needs new trust is refused, as only a terminal can ask.
func (s source) wake(ctx context.Context, t *task.Task) error {
	if !hasEnded(t) {
		return nil
	}
	s.engine.Remover.Repair()
	_, err := s.tasks.Resume(ctx, t.Name, task.Start{})
	return err
}

func (s source) check(ctx context.Context, t *task.Task) (string, error) {
	checked, err := s.tasks.Check(ctx, t.Name, task.RerunAlways, task.Start{})
	if err == nil && !checked.Passed {
		err = fmt.Errorf("%s %w", t.Name, task.ErrCheckFailed)
	}
	return "The checks have passed.", err
}

func (s source) sendFailure(ctx context.Context, t *task.Task) error {
	checked, err := s.tasks.Check(ctx, t.Name, task.RerunNever, task.Start{})
	if err != nil {
		return err
	}
	if checked.Passed {
		return errors.New("nothing was sent: the checks pass now")
	}
	if err := s.wake(ctx, t); err != nil {
		return err
	}
	return s.tasks.SendFailure(ctx, checked)
}
