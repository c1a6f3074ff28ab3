package dim

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/review"
	"paddock/internal/front/command"
	"paddock/internal/sys/refusal"
)

// A wait outlasts a controller that is away for up to longestOutage, as in a restart.
const (
	longestOutage = time.Minute
	retryPause    = 250 * time.Millisecond
)

func (a *app) reviewWaitCommand() *cobra.Command {
	var watch review.Watch
	var timeout time.Duration
	cmd := a.record("wait "+projectArg()+" NUMBER", "Wait for a verdict on the branch's commit, and print the comments", func(args []string) (err error) {
		if timeout < 0 {
			return command.Usagef("--timeout takes a duration such as 90s or 5m, not %s", timeout)
		}
		if watch.ID, err = a.reviewID(args); err != nil {
			return err
		}
		ctx := a.Ctx
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		news, err := a.awaitNews(ctx, watch)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return &command.ExitError{Status: command.StatusTimedOut, Err: fmt.Errorf("gave up waiting for review %d after %s", watch.Number, timeout)}
		}
		if err != nil {
			return err
		}
		return a.printNews(news)
	})
	cmd.Long = cmd.Short + ".\n\nThe status is 1 if the review is rejected or closed, and 124 after --timeout."
	cmd.Flags().BoolVar(&watch.Reply, "reply", false, "wait for anything that others say after your last push or comment")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after this `duration`, such as 90s or 5m")
	return cmd
}

func (a *app) awaitNews(ctx context.Context, watch review.Watch) (review.News, error) {
	// This fails at once for a review that is not there, and starts the host's controller.
	news, err := askForNews(ctx, watch, controller.ReviewWait.Do)
	if err != nil || news.Arrived {
		return news, err
	}
	a.Logf("waiting for the host's answer to review %d", watch.Number)
	watch.Block = true
	for answered := time.Now(); ; {
		// Starting a controller here would undo `dim controller stop`.
		news, err := askForNews(ctx, watch, controller.ReviewWait.DoIfRunning)
		switch {
		case err == nil && news.Arrived:
			return news, nil
		case err == nil:
			answered = time.Now()
		case refusal.Is(err) || ctx.Err() != nil || time.Since(answered) > longestOutage:
			return news, err
		}
		time.Sleep(retryPause)
	}
}

func askForNews(ctx context.Context, watch review.Watch, asHost func(context.Context, review.Watch) (review.News, error)) (review.News, error) {
	if !controller.InWorkspace() {
		return asHost(ctx, watch)
	}
	route := fmt.Sprintf("/api/reviews/%d/verdict?wait=%t&reply=%t", watch.Number, watch.Block, watch.Reply)
	return controller.Ask[review.News](ctx, http.MethodGet, route, controller.None{})
}

func (a *app) printNews(news review.News) (err error) {
	if a.JSON {
		err = command.WriteJSON(a.Out, news)
	} else {
		err = a.printOutcome(news.Review, nil)
		a.printComments(news.Said)
	}
	if err == nil && (news.State == review.Rejected || news.State == review.Closed) {
		return command.Exit(command.StatusFailure)
	}
	return err
}
