package dim

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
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
		cmd.Flags().StringVarP(&q.Body, "message", "m", "", "add a comment")
		if name != "reopen" {
			commitFlag(cmd, &q.Commit)
		}
		return cmd
	}
	withLines := func(cmd *cobra.Command) *cobra.Command {
		lineFlags(cmd, &q.Lines)
		return cmd
	}
	return command.Group("review", "Propose, read, approve and merge changes",
		a.reviewCreateCommand(), a.reviewListCommand(), a.reviewCommentCommand(), a.reviewMergeCommand(), a.reviewDiffCommand(), a.reviewWaitCommand(),
		withLines(verdict("approve", "Approve the commit that show or diff last displayed", controller.ReviewApprove)),
		withLines(verdict("reject", "Ask for changes", controller.ReviewReject)),
		verdict("reopen", "Open a closed review again", controller.ReviewReopen),
		verdict("close", "End a review without merging it", controller.ReviewClose),
		a.record("show"+target, "Show a review's checks, commits, files and comments", a.showReview),
		a.Command("web [PROJECT] [NUMBER]", "Print a private link to the review page", a.reviewWeb))
}

func commitFlag(cmd *cobra.Command, commit *string) {
	cmd.Flags().StringVar(commit, "commit", "", "the commit that you read; refuse if the branch has another")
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
		reviews, err := hostOrWorkspace(a, controller.ReviewSummaries, listing, http.MethodGet, route)
		if err != nil {
			return err
		}
		header := []string{"number", "state", "repository", "branch", "into", "head", "author", "ci", "needs", "active", "title"}
		return command.List(a.Frame, reviews, header, summaryRow)
	})
	cmd.Flags().BoolVar(&all, "all", false, "list those too")
	return cmd
}

func summaryRow(s review.Summary) []string {
	var needs []string
	if s.Needs == review.NeedsReading {
		needs = append(needs, fmt.Sprintf("%d unread", s.UnreadReplies))
	} else if s.Needs != review.NeedsNothing {
		needs = append(needs, string(s.Needs))
	}
	if len(s.Conflicts) > 0 {
		needs = append(needs, "conflict")
	}
	return []string{
		strconv.Itoa(s.Number), string(s.State), s.Repository, visible.Line(s.Branch), visible.Line(s.Into), forge.Abbrev(s.Head), s.Author,
		cmp.Or(s.CI(), "-"), cmp.Or(strings.Join(needs, ", "), "-"), strings.ToLower(units.HumanDuration(time.Since(s.LastActivity))) + " ago", visible.Line(s.Title),
	}
}

func (a *app) reviewCommentCommand() *cobra.Command {
	var q review.Request
	cmd := a.record("comment "+projectArg()+" NUMBER [TEXT]", "Comment on a review; the text - reads stdin", func(args []string) (err error) {
		// In a workspace, two words with a line comment may be PROJECT NUMBER or NUMBER TEXT.
		endsInText := len(args) > 2 || len(args) == 2 && (len(q.Lines) == 0 || controller.InWorkspace() && parseNumber(args[0]) != 0)
		if q.Body == "" && endsInText {
			args, q.Body = args[:len(args)-1], args[len(args)-1]
		}
		if q.Body == "" && len(q.Lines) == 0 || len(args) > 2 || len(args) == 1 && parseNumber(args[0]) == 0 {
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
	lineFlags(cmd, &q.Lines)
	commitFlag(cmd, &q.Commit)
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
