package dim

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/review"
	"paddock/internal/front/command"
	"paddock/internal/sys/visible"
)

func (a *app) reviewMergeCommand() *cobra.Command {
	var q review.Queue
	cmd := a.record("merge "+projectArg()+" NUMBER...", "Merge approved reviews, once CI has passed on the result", func(args []string) error {
		if controller.InWorkspace() {
			return controller.ErrHostOnly()
		}
		for _, arg := range args[1:] {
			id, err := a.reviewID([]string{args[0], arg})
			if err != nil {
				return err
			}
			q.Project, q.Numbers = id.Project, append(q.Numbers, id.Number)
		}
		if len(q.Numbers) == 1 {
			q.Number = q.Numbers[0]
			return a.printOutcome(controller.ReviewMerge.Do(a.Ctx, q.Request))
		}
		return a.mergeQueue(q)
	})
	cmd.Long = cmd.Short + ".\n\nSeveral reviews form a queue: each is checked on top of those before it.\nOne that fails or conflicts is left out, the rest land, and the status is 1."
	cmd.Flags().StringVarP(&q.Body, "message", "m", "", "add a comment")
	cmd.Flags().BoolVar(&q.Squash, "squash", false, "land each review as one commit")
	cmd.Flags().BoolVar(&q.IgnoreChecks, "ignore-checks", false, "merge although CI has not passed, which is logged")
	commitFlag(cmd, &q.Commit)
	return cmd
}

func (a *app) mergeQueue(q review.Queue) error {
	outcomes, err := controller.ReviewMergeAll.Do(a.Ctx, q)
	if err != nil {
		return err
	}
	err = command.List(a.Frame, outcomes, []string{"number", "outcome", "branch", "into", "commit"}, func(o review.Outcome) []string {
		outcome, commit := "merged", forge.Abbrev(o.MergeCommit)
		if o.LeftOut != "" {
			outcome, commit = "left out", "-"
		}
		return []string{strconv.Itoa(o.Number), outcome, visible.Line(o.Branch), visible.Line(o.Into), commit}
	})
	leftOut := 0
	for _, o := range outcomes {
		if o.LeftOut != "" {
			a.Logf("left out %s: %s", visible.Line(o.Branch), o.LeftOut)
			leftOut++
		}
	}
	if err == nil && leftOut > 0 {
		return fmt.Errorf("merged %d of %d reviews", len(outcomes)-leftOut, len(outcomes))
	}
	return err
}
