package dim

import (
	"bufio"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/change"
	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/review"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/sys/visible"
)

func (a *app) printOutcome(r review.Review, err error) error {
	if err != nil {
		return err
	}
	line := visible.Line
	return printRecord(a, r, "number", strconv.Itoa(r.Number), "title", line(r.Title), "state", string(r.State), "author", r.Author,
		"repository", r.Repository, "branch", line(r.Branch), "into", line(r.Into), "head", r.Head, "mergeCommit", r.MergeCommit)
}

func (a *app) showReview(args []string) error {
	id, err := a.reviewID(args)
	if err != nil {
		return err
	}
	d, err := hostOrWorkspace(a, controller.ReviewShow, id, http.MethodGet, fmt.Sprintf("/api/reviews/%d", id.Number))
	if err != nil {
		return err
	}
	if a.JSON {
		return command.WriteJSON(a.Out, d)
	}
	if err := a.printOutcome(d.Review, nil); err != nil {
		return err
	}
	var checks, commits, files, flagged [][]string
	for _, c := range d.Checks {
		checks = append(checks, []string{c.Status, c.Name, c.Detail})
	}
	for _, c := range d.Commits {
		commits = append(commits, []string{forge.Abbrev(c.ID), c.Author, c.Subject})
	}
	for _, f := range d.Files {
		name, size := f.Path, fmt.Sprintf("+%d -%d", f.Added, f.Deleted)
		if f.OldPath != "" {
			name = f.OldPath + " -> " + name
		}
		if f.Binary {
			size = "binary"
		}
		files = append(files, []string{f.Status, size, name, f.Mode})
		if f.Risk != "" {
			flagged = append(flagged, []string{name, f.Risk})
		}
	}
	term.Section(a.Out, "\nCommits:", commits)
	term.Section(a.Out, "\nFiles:", files)
	term.Section(a.Out, "\nThese files will run with authority:", flagged)
	term.Section(a.Out, "\nNot in the diff:", term.Column(d.Warnings))
	term.Section(a.Out, "\nChecks:", checks)
	a.printComments(d.Comments)
	return nil
}

func (a *app) printComments(comments []review.Comment) {
	for _, c := range comments {
		verb := "commented on"
		if c.Verdict != "" {
			verb = string(c.Verdict)
		}
		a.Printf("\n%s %s %s, %s\n", c.Author, verb, forge.Abbrev(c.Commit), c.Time.Local().Format(time.DateTime))
		a.Printf("%s", change.FormatComments(c.Body, c.Lines))
	}
}

func (a *app) reviewDiffCommand() *cobra.Command {
	var in controller.DiffRequest
	cmd := a.Command("diff "+projectArg()+" NUMBER", "Show what a review would change", func(args []string) (err error) {
		if in.ID, err = a.reviewID(args); err != nil {
			return err
		}
		return a.diffReview(in)
	})
	cmd.Flags().BoolVar(&in.SinceVerdict, "since-verdict", false, "show only what changed after the last approval or rejection")
	return cmd
}

func (a *app) diffReview(in controller.DiffRequest) error {
	route := fmt.Sprintf("/api/reviews/%d/diff", in.Number)
	if in.SinceVerdict {
		route += "?since-verdict"
	}
	diff, err := hostOrWorkspace(a, controller.ReviewDiff, in, http.MethodGet, route)
	if err != nil {
		return err
	}
	switch {
	case diff.Since == "":
		a.Notef("Review %d at %s", in.Number, diff.Head)
	case diff.Patch == "":
		a.Notef("Review %d at %s: no lines have changed since the verdict on %s", in.Number, diff.Head, forge.Abbrev(diff.Since))
	default:
		a.Notef("Review %d at %s, since the verdict on %s", in.Number, diff.Head, forge.Abbrev(diff.Since))
	}
	for _, risk := range diff.Risks {
		a.Notef("Will run with authority: %s (%s)", visible.Line(risk.Path), visible.Line(risk.Why))
	}
	for _, warning := range diff.Warnings {
		a.Notef("Warning: %s", warning)
	}
	colours := map[byte]string{}
	if term.Styled(a.Out) {
		colours = map[byte]string{'+': "32", '-': "31", '@': "36", 'd': "1"}
	}
	out, onTerminal := bufio.NewWriter(a.Out), term.IsTerminal(a.Out)
	for line := range strings.Lines(diff.Patch) {
		if onTerminal {
			line = visible.Code(line)
		}
		if colour := colours[line[0]]; colour != "" {
			line = "\x1b[" + colour + "m" + strings.TrimSuffix(line, "\n") + "\x1b[m\n"
		}
		_, _ = out.WriteString(line)
	}
	return out.Flush()
}
