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

// Inside a workspace the grant names the project, so it may be left out.
func projectArg() string {
	if controller.InWorkspace() {
		return "[PROJECT]"
	}
	return "PROJECT"
}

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

// either is hostOrWorkspace for the routes of reviews.
func either[In, Out any](a *app, call controller.Call[In, Out], in In, method, route string) (Out, error) {
	return hostOrWorkspace(a, call, in, method, "/api/reviews"+route)
}

// hostOrWorkspace makes a call as the host, or its counterpart with a workspace's grant.
func hostOrWorkspace[In, Out any](a *app, call controller.Call[In, Out], in In, method, route string) (Out, error) {
	if controller.InWorkspace() {
		return controller.Ask[Out](a.Ctx, method, route, in)
	}
	return call.Do(a.Ctx, in)
}

// checkOwnProject stops a workspace from taking its own project's reviews for
// those of another that it named.
func (a *app) checkOwnProject(name string) error {
	if name == "" || !controller.InWorkspace() {
		return nil
	}
	api, err := controller.Ask[controller.Discovery](a.Ctx, http.MethodGet, "/api", controller.None{})
	if err == nil && api.Workspace.Project != name {
		err = refusal.New("this workspace belongs to project %s, not %s", api.Workspace.Project, name)
	}
	return err
}

func isNumber(arg string) bool {
	number, err := strconv.Atoi(strings.TrimPrefix(arg, "#"))
	return err == nil && number > 0
}

func (a *app) reviewID(args []string) (id review.ID, err error) {
	last := args[len(args)-1]
	if !isNumber(last) {
		return id, refusal.New("%q is not a review number", last)
	}
	id.Number, _ = strconv.Atoi(strings.TrimPrefix(last, "#"))
	id.Project = strings.Join(args[:len(args)-1], "")
	return id, a.checkOwnProject(id.Project)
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
		if err := a.checkOwnProject(p.Project); err != nil {
			return err
		}
		if controller.InWorkspace() {
			if err := a.proposeCheckout(&p); err != nil {
				return err
			}
		}
		return a.printOutcome(either(a, controller.ReviewCreate, p, http.MethodPost, ""))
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
		listing, route := controller.Listing{Project: strings.Join(args, ""), All: all}, ""
		if err := a.checkOwnProject(listing.Project); err != nil {
			return err
		}
		if all {
			route = "?all"
		}
		reviews, err := either(a, controller.ReviewList, listing, http.MethodGet, route)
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
		if q.Body == "" || len(args) > 2 || len(args) == 1 && !isNumber(args[0]) {
			return refusal.New("give the comment once, after the review's number")
		}
		if q.ID, err = a.reviewID(args); err != nil {
			return err
		}
		if q.Body == "-" {
			text, err := io.ReadAll(io.LimitReader(a.In, review.MaxComment+1))
			if q.Body = string(text); err != nil {
				return err
			}
		}
		return a.printOutcome(either(a, controller.ReviewComment, q, http.MethodPost, fmt.Sprintf("/%d/comments", q.Number)))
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
