package dabs

import (
	"context"
	"fmt"
	"io"

	"paddock/internal/box"
	"paddock/internal/box/query"
	"paddock/internal/change/land"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/place"
	"paddock/internal/sys/visible"
)

func (a *app) diff(handle string, stat bool) error {
	proposal, err := a.engine.Places.Review(a.Ctx, handle)
	if err != nil {
		return err
	}
	defer proposal.Close()
	if a.JSON {
		return command.WriteJSON(a.Out, query.ReviewOf(proposal, land.Squash{}))
	}
	if len(proposal.Files) == 0 {
		a.Notef("%s has no changes for %s", proposal.Place.ID, term.Tilde(proposal.Onto))
		if work := proposal.Work; work != nil && work.State != place.NoDiff {
			a.Notef("it still holds work: %s", term.Line(box.DescribeWork(work)))
		}
	}
	if stat {
		return printSummary(a.Ctx, a.Out, proposal, land.Squash{})
	}
	// git apply passes over text before the first patch.
	printPreface(a.Out, proposal, land.Squash{})
	return proposal.WritePatch(a.Ctx, term.Visible(a.Out))
}

func printSummary(ctx context.Context, w io.Writer, proposal *box.Proposal, squash land.Squash) error {
	printPreface(w, proposal, squash)
	return proposal.WriteStat(ctx, visible.NewWriter(w))
}

// printPreface says what no diff shows: risks, warnings and commits.
func printPreface(w io.Writer, p *box.Proposal, squash land.Squash) {
	var risks, commits [][]string
	for _, risk := range p.Risks() {
		risks = append(risks, []string{term.Quote(risk.Path), risk.Why})
	}
	if unlisted := p.CommitCount - len(p.Commits); unlisted > 0 {
		commits = append(commits, []string{"...", fmt.Sprintf("%d earlier commits", unlisted)})
	}
	for _, commit := range p.Commits {
		commits = append(commits, []string{commit.ID[:12], commit.Subject})
	}
	title := "Commits:"
	if squash.IsOn() {
		title = "Commits, which land as one:"
	}
	printSection(w, "Look at these first; your machine may run them:", risks)
	printSection(w, "Not in the diff:", term.Column(p.Warnings(squash)))
	if len(p.Files) > 0 {
		printSection(w, title, commits)
	}
}

func printSection(w io.Writer, title string, rows [][]string) {
	if len(rows) > 0 {
		term.Section(w, title, rows)
		term.Printf(w, "\n")
	}
}
