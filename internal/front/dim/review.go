package dim

import (
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/review"
	"paddock/internal/front/command"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

func (a *app) reviewCommands() *cobra.Command {
	target := " " + projectArg() + " NUMBER"
	var q review.Request
	verdict := func(name, short string, call controller.Call[review.Request, review.Review]) *cobra.Command {
		cmd := a.record(name+target, short, func(args []string) (err error) {
			if q.ID, err = a.reviewID(args); err != nil {
				return err
			}
			return a.printOutcome(call.Do(a.Ctx, q))
		})
		if name != "merge" {
			cmd.Flags().StringVarP(&q.Body, "message", "m", "", "add a comment")
		}
		return cmd
	}
	approve := verdict("approve", "Approve the commit that show or diff last displayed", controller.ReviewApprove)
	approve.Flags().StringVar(&q.Commit, "commit", "", "approve this commit, which must be the branch's")
	merge := verdict("merge", "Merge the approved commit", controller.ReviewMerge)
	merge.Flags().BoolVar(&q.Squash, "squash", false, "land it as one commit")
	merge.Flags().BoolVar(&q.IgnoreChecks, "ignore-checks", false, "merge although CI has not passed, which is logged")
	return command.Group("review", "Propose, read, approve and merge changes",
		a.reviewCreateCommand(), a.reviewListCommand(), a.reviewCommentCommand(), approve, merge,
		verdict("reject", "Ask for changes", controller.ReviewReject),
		verdict("close", "End a review without merging it", controller.ReviewClose),
		a.record("show"+target, "Show a review's checks, commits, files and comments", a.showReview),
		a.Command("diff"+target, "Show what a review would change", a.diffReview),
		a.Command("web [PROJECT] [NUMBER]", "Print a private link to the review page", a.reviewWeb))
}

// reviewID reads [PROJECT] NUMBER.
func (a *app) reviewID(args []string) (review.ID, error) {
	name, last := splitProject(args)
	if parseNumber(last) == 0 {
		return review.ID{}, refusal.New("%q is not a review number", last)
	}
	return review.ID{Project: name, Number: parseNumber(last)}, a.checkOwn(name, "")
}

func (a *app) reviewCreateCommand() *cobra.Command {
	var p review.Proposal
	use := "create PROJECT ALIAS BRANCH"
	if controller.InWorkspace() {
		use = "create [PROJECT] [ALIAS] [BRANCH]"
	}
	cmd := a.record(use, "Ask for a pushed branch to be merged", func(args []string) (err error) {
		args = append(make([]string, 3-len(args)), args...)
		p.Project, p.Repository, p.Branch = args[0], args[1], args[2]
		if err := a.checkOwn(p.Project, ""); err != nil {
			return err
		}
		if controller.InWorkspace() {
			if err := a.proposeCheckout(&p); err != nil {
				return err
			}
		}
		return a.printOutcome(hostOrWorkspace(a, controller.ReviewCreate, p, http.MethodPost, "/api/reviews"))
	})
	cmd.Flags().StringVar(&p.Into, "into", "", "the target `branch` (default: the repository's default branch)")
	cmd.Flags().StringVar(&p.Title, "title", "", "the title (default: the last commit's subject)")
	return cmd
}

// proposeCheckout fills in what was left out from the current checkout.
func (a *app) proposeCheckout(p *review.Proposal) (err error) {
	here := git.User("")
	if p.Repository == "" {
		if origin, err := here.Run(a.Ctx, "config", "remote.origin.url"); err == nil {
			p.Repository = strings.TrimSuffix(path.Base(origin), ".git")
		}
	}
	if p.Branch == "" {
		if p.Branch, err = here.Run(a.Ctx, "symbolic-ref", "--quiet", "HEAD"); err != nil {
			return refusal.New("no branch is checked out here: name the one to review")
		}
	}
	return nil
}

func (a *app) reviewListCommand() *cobra.Command {
	var all bool
	cmd := a.record("list "+projectArg(), "List the reviews that are not yet merged or closed", func(args []string) error {
		listing, route := controller.Listing{Project: strings.Join(args, ""), All: all}, "/api/reviews"
		if err := a.checkOwn(listing.Project, ""); err != nil {
			return err
		}
		if all {
			route += "?all"
		}
		reviews, err := hostOrWorkspace(a, controller.ReviewList, listing, http.MethodGet, route)
		if err != nil {
			return err
		}
		return command.List(a.Frame, reviews, []string{"number", "state", "repository", "branch", "into", "head", "author", "title"}, func(r review.Review) []string {
			return []string{strconv.Itoa(r.Number), string(r.State), r.Repository, visible.Line(r.Branch), visible.Line(r.Into), forge.Abbrev(r.Head), r.Author, visible.Line(r.Title)}
		})
	})
	cmd.Flags().BoolVar(&all, "all", false, "list those too")
	return cmd
}

func (a *app) reviewCommentCommand() *cobra.Command {
	var q review.Request
	cmd := a.record("comment "+projectArg()+" NUMBER [TEXT]", "Comment on a review; the text - reads stdin", func(args []string) (err error) {
		if q.Body == "" && len(args) > 1 {
			args, q.Body = args[:len(args)-1], args[len(args)-1]
		}
		if q.Body == "" || len(args) > 2 || len(args) == 1 && parseNumber(args[0]) == 0 {
			return refusal.New("give the comment once, after the review's number")
		}
		if q.ID, err = a.reviewID(args); err != nil {
			return err
		}
		if q.Body == "-" {
			text, err := io.ReadAll(io.LimitReader(a.In, review.MaxComment+1))
			if err != nil {
				return err
			}
			q.Body = string(text)
		}
		return a.printOutcome(hostOrWorkspace(a, controller.ReviewComment, q, http.MethodPost, fmt.Sprintf("/api/reviews/%d/comments", q.Number)))
	})
	cmd.Flags().StringVarP(&q.Body, "message", "m", "", "the text")
	return cmd
}

func (a *app) reviewWeb(args []string) (err error) {
	var id review.ID
	if len(args) == 2 {
		id, err = a.reviewID(args)
	}
	if len(args) > 0 && err == nil {
		_, err = a.project(args[0])
	}
	if err != nil {
		return err
	}
	link, err := controller.ReviewWeb.Do(a.Ctx, id)
	if err == nil {
		_, err = fmt.Fprintln(a.Out, link)
	}
	return err
}
