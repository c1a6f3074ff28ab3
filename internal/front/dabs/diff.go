package dabs

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/query"
	"paddock/internal/change/land"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/place"
	"paddock/internal/place/checkpoint"
	"paddock/internal/sys/visible"
)

// diffOptions say what a diff shows, and how. The zero value is the whole patch, plain.
type diffOptions struct {
	paths []string
	stat  bool
	span  checkpoint.Span
	pager command.Pager
}

func (a *app) diffCommand() *cobra.Command {
	var options diffOptions
	var noPager, seen bool
	cmd := a.command("diff [flags] <node> [--] [path...]", "Show the work of a task, worktree or copy, as it would land", func(args []string) error {
		a.CatchSignals()
		options.paths, options.pager = args[1:], a.FindPager()
		if noPager {
			options.pager = command.Pager{Colour: options.pager.Colour}
		}
		return a.diffWithLooks(args[0], options, seen)
	})
	cmd.Long = "Uncommitted changes count too. Paths start from the current folder, as in Git.\n" +
		"On a terminal it has colour and your pager, from your own Git settings and no repository's."
	cmd.Example = "  dabs diff vat --stat\n  dabs diff vat -- src '*.md'\n  dabs diff vat --since last --seen"
	cmd.Flags().BoolVar(&options.stat, "stat", false, "sum up the diff by file")
	cmd.Flags().StringVar(&options.span.Since, "since", "", "show only what changed after this `checkpoint`, or with \"last\" after your last look")
	cmd.Flags().BoolVar(&seen, "seen", false, "count this as your last look at the task")
	cmd.Flags().StringVar(&options.span.At, "at", "", "show the work as it was at this `checkpoint`")
	cmd.Flags().BoolVar(&noPager, "no-pager", false, "print straight to the terminal")
	return a.JSONFlag(cmd, "print the changed files, and those to look at first, as JSON")
}

func (a *app) diff(handle string, options diffOptions) error {
	proposal, err := a.engine.Places.ReviewSpan(a.Ctx, handle, options.span)
	if err != nil {
		return err
	}
	defer proposal.Close()
	var paths []string
	if len(options.paths) > 0 {
		if paths, err = narrow(proposal, options.paths); err != nil {
			return err
		}
	}
	switch {
	case a.JSON:
		return command.WriteJSON(a.Out, query.ReviewOf(proposal, land.Squash{}))
	case len(proposal.Files) == 0 && len(paths) > 0:
		a.Notef("%s has no changes in %s", proposal.Place.ID, term.Quote(options.paths...))
		return nil
	case len(proposal.Files) == 0 && options.span.Since != "":
		a.Notef("%s has no changes since checkpoint %s", proposal.Place.ID, options.span.Since)
		return nil
	case len(proposal.Files) == 0:
		a.Notef("%s has no changes for %s", proposal.Place.ID, term.Tilde(proposal.Onto))
		if work := proposal.Work; work != nil && work.State != place.NoDiff {
			a.Notef("it still holds work: %s", term.Line(box.DescribeWork(work)))
		}
		printPreface(a.Out, proposal, land.Squash{})
		return nil
	}
	return a.Page(options.pager, func(w io.Writer) error {
		// git apply passes over text before the first patch.
		printPreface(w, proposal, land.Squash{})
		if options.stat {
			return proposal.WriteStat(a.Ctx, visible.NewWriter(w), paths...)
		}
		if options.pager.Colour {
			w = term.ColourPatch(w)
		}
		if term.IsTerminal(a.Out) {
			w = visible.NewWriter(w)
		}
		return proposal.WritePatch(a.Ctx, w, paths...)
	})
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
