package dabs

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/query"
	"paddock/internal/change/check"
	"paddock/internal/change/land"
	"paddock/internal/front/command"
	"paddock/internal/front/taskview"
	"paddock/internal/front/term"
	"paddock/internal/place"
	"paddock/internal/task"
)

// landFlags say what is to land. dabs pr has them too.
type landFlags struct {
	task.LandRequest
	yes bool
}

func (f *landFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.Squash.Wanted, "squash", false, "make one commit of a worktree's work")
	cmd.Flags().StringVarP(&f.Squash.Message, "message", "m", "", "squash, with this `text` as the commit's message")
	cmd.Flags().BoolVar(&f.Committed, "committed", false, "leave out what is not committed")
	cmd.Flags().BoolVar(&f.NoCheck, "no-check", false, "go on without the project's checks")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "answer the questions")
}

// takePaths returns the arguments without the paths that follow --.
func (f *landFlags) takePaths(cmd *cobra.Command, args []string) (handles []string, err error) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 || max(dash, 1) == len(args) {
		return args, nil
	}
	handles, paths := args[:max(dash, 1)], args[max(dash, 1):]
	if len(handles) > 1 {
		return nil, command.Usagef("paths go with one task, worktree or copy")
	}
	f.Paths = func(p *box.Proposal) ([]string, error) { return narrowStrictly(p, paths) }
	return handles, nil
}

func (f *landFlags) isPartial() bool { return f.Committed || f.Paths != nil }

func (a *app) landCommand() *cobra.Command {
	var f landFlags
	var cmd *cobra.Command
	cmd = a.command("land [flags] <node>... [--] [path...]", "Check the work of tasks, worktrees or copies, and merge it into its origin", func(args []string) error {
		handles, err := f.takePaths(cmd, args)
		if err != nil {
			return err
		}
		return a.land(handles, f)
	})
	cmd.Long = "Uncommitted changes land too. On a conflict, a failed check or over your own uncommitted edits, nothing of that work lands.\n" +
		"Several, as in dabs land vat login, form a queue: each is checked on top of those before it, and one that cannot land is left out.\n" +
		"With paths after --, only the changes to those land, and the rest stays as work.\n" +
		"A box stands for the place under it. The place stays until you remove it.\n" +
		"A task is stopped once all of it has landed, unless it is still working or waiting."
	cmd.Example = "  dabs worktrees diff api\n  dabs land api --squash"
	f.addTo(cmd)
	return a.JSONFlag(cmd, "describe what landed as JSON, in an array if several were named")
}

// A landReport is what land --json says of one piece of work.
type landReport struct {
	query.Review
	Landed bool           `json:"landed"`
	Error  string         `json:"error,omitempty"`
	Check  *check.Verdict `json:"check,omitempty"`
}

func (a *app) land(handles []string, f landFlags) error {
	if len(handles) > 1 && f.Squash.Message != "" {
		return command.Usagef("--message is for one commit: for several, use --squash")
	}
	a.CatchSignals()
	a.engine.Remover.Repair()
	a.note = unrepeated(a.note)
	queues, err := a.tasks.Queues(handles)
	if err != nil {
		return err
	}
	var reports []landReport
	var failures []error
	for _, f.Names = range queues {
		landing, err := a.landQueue(f)
		if err != nil {
			return errors.Join(append(failures, err)...)
		}
		for _, entry := range landing.Entries {
			report, err := a.reportLanding(entry, f)
			reports, failures = append(reports, report), append(failures, err)
		}
		landing.Close()
	}
	if len(handles) == 1 {
		if failures[0] != nil || !a.JSON {
			return failures[0]
		}
		return command.WriteJSON(a.Out, reports[0])
	}
	return a.finishQueues(reports)
}

// finishQueues names all that was left out, last, where it is seen.
func (a *app) finishQueues(reports []landReport) error {
	if a.JSON {
		if err := command.WriteJSON(a.Out, reports); err != nil {
			return err
		}
	}
	var leftOut []string
	for _, report := range reports {
		if report.Error != "" {
			a.Logf("%s: %s", report.ID, strings.TrimPrefix(report.Error, report.ID+" "))
			leftOut = append(leftOut, report.ID)
		}
	}
	if len(leftOut) > 0 {
		return fmt.Errorf("%d of %d left out: %s", len(leftOut), len(reports), strings.Join(leftOut, ", "))
	}
	return nil
}

// landQueue shows the work, asks, and lands what can. The caller must Close the result.
func (a *app) landQueue(f landFlags) (*task.Landing, error) {
	landing, err := a.prepareLanding(f)
	if err != nil {
		return nil, err
	}
	if ready := landing.Ready(); len(ready) > 0 {
		var names []string
		for _, entry := range ready {
			names = append(names, entry.Name)
		}
		err = a.confirmWork(ready, f, "Land "+strings.Join(names, ", ")+" on "+term.Tilde(ready[0].Onto)+"?", "nothing was landed")
	}
	if err != nil {
		landing.Close()
		return nil, err
	}
	landing.Land(a.Ctx)
	return landing, nil
}

// prepareLanding runs the checks, and shows each piece of work with its verdict.
func (a *app) prepareLanding(f landFlags) (*task.Landing, error) {
	f.Start = a.checkStart()
	landing, err := a.tasks.PrepareLanding(a.Ctx, f.LandRequest)
	if err != nil {
		return nil, err
	}
	for _, entry := range landing.Entries {
		if err := a.showEntry(entry, f, len(landing.Entries) > 1); err != nil {
			landing.Close()
			return nil, err
		}
	}
	return landing, nil
}

func (a *app) showEntry(entry *task.Entry, f landFlags, isOneOfMany bool) error {
	switch {
	case !isOneOfMany || errors.Is(entry.Err, land.ErrNothingToLand):
	case entry.Err != nil:
		reason, _, _ := strings.Cut(strings.TrimPrefix(entry.Err.Error(), entry.Name+" "), "\n")
		a.Notef("== %s is left out: %s", entry.Name, reason)
	default:
		a.Notef("== %s", entry.Name)
	}
	if entry.Err == nil {
		if err := printSummary(a.Ctx, a.Err, entry.Proposal, f.Squash); err != nil {
			return err
		}
	}
	if entry.Verdict != nil {
		printVerdict(a.Err, entry.Verdict)
	}
	if entry.Err == nil && entry.IsUnchecked {
		a.Logf("warning: %s goes on without its checks, for --no-check", entry.Name)
	}
	return nil
}

// confirmWork asks a question, and then again about each task whose work may be half done.
func (a *app) confirmWork(ready []*task.Entry, f landFlags, question, refusal string) error {
	questions := []string{question}
	for _, entry := range ready {
		if doubt := a.doubtAbout(entry.Place); doubt != "" {
			a.Logf("warning: %s %s, so this may be only a part of its work", entry.Name, doubt)
			questions = append(questions, fmt.Sprintf("%s %s. Go on all the same?", entry.Name, doubt))
		}
		marked, err := entry.WithMarkers(a.Ctx)
		if err != nil {
			return err
		} else if len(marked) > 0 {
			a.Logf("warning: %s adds conflict markers to %s", entry.Name, term.Line(place.FirstFew(marked)))
			questions = append(questions, entry.Name+" adds conflict markers. Go on all the same?")
		}
	}
	if f.yes {
		return nil
	}
	if !a.Interactive() {
		return errors.New(refusal + ": add --yes to confirm")
	}
	for _, question := range questions {
		if !a.Confirm(question) {
			return errors.Join(errors.New(refusal), a.Ctx.Err())
		}
	}
	return nil
}

// doubtAbout is empty unless a task has failed, or has not finished.
func (a *app) doubtAbout(place node.Node) string {
	if place.Task == nil {
		return ""
	}
	return taskview.Doubt(a.engine.Inventory.Standing(a.Ctx, place))
}

// reportLanding says what became of one piece of work. Having nothing to land is no error.
func (a *app) reportLanding(entry *task.Entry, f landFlags) (report landReport, err error) {
	isEmpty := errors.Is(entry.Err, land.ErrNothingToLand)
	if isEmpty {
		entry.Files = nil
	}
	report = landReport{Review: query.Review{ID: entry.Name}, Landed: entry.Landed, Check: entry.Verdict}
	if entry.Proposal != nil && entry.Set != nil {
		report.Review = query.ReviewOf(entry.Proposal, f.Squash)
	}
	if entry.Err != nil && !isEmpty {
		err = withCheckAdvice(entry)
		report.Error = err.Error()
		return report, err
	}
	if !a.JSON {
		a.Printf("%s\n", landingSentence(entry, f))
	}
	if entry.Landed && entry.Place.Task != nil && !f.isPartial() && !entry.HasMore {
		a.stopLanded(entry.Place)
	}
	return report, nil
}

func withCheckAdvice(entry *task.Entry) error {
	switch {
	case !errors.Is(entry.Err, task.ErrCheckFailed):
		return entry.Err
	case entry.Place.Task != nil:
		return fmt.Errorf("%w\ntell its agent with: dabs check %s --send; or override with --no-check", entry.Err, entry.Name)
	}
	return fmt.Errorf("%w\nmend that, or override with --no-check", entry.Err)
}

func landingSentence(entry *task.Entry, f landFlags) string {
	id, onto := entry.Name, term.Tilde(entry.Onto)
	switch work := entry.Work; {
	case entry.Landed && f.isPartial():
		return fmt.Sprintf("a part of %s landed on %s; see the rest with: dabs diff %[1]s", id, onto)
	case entry.Landed && len(work.Beyond()) > 0:
		return fmt.Sprintf("%s landed on %s; see what it still holds with: dabs rm %[1]s --dry", id, onto)
	case entry.HasMore:
		return fmt.Sprintf("%s landed on %s as it was shown, and has changed since; see the rest with: dabs diff %[1]s", id, onto)
	case entry.Landed:
		return fmt.Sprintf("%s landed on %s; remove it with: dabs rm %[1]s -y", id, onto)
	case f.isPartial():
		return fmt.Sprintf("nothing to land: that part of %s would not change %s", id, onto)
	case work != nil && work.State != place.NoDiff:
		return fmt.Sprintf("nothing to land: a merge would not change %s, but %s still holds work (%s)", onto, id, box.DescribeWork(work))
	}
	return fmt.Sprintf("nothing to land: %s has all the work of %s", onto, id)
}

// stopLanded only warns of a failure, as the landing is done.
func (a *app) stopLanded(task node.Node) {
	standing, err := a.engine.Remover.StopLanded(a.Ctx, task)
	switch {
	case err != nil:
		a.Logf("warning: %s cannot be stopped: %v", task.ID, err)
	case standing.Status == box.Stopped:
		a.Logf("%s is stopped; to go on with it: dabs resume %[1]s", task.ID)
	default:
		a.Logf("%s goes on, as it is %s; to end it: dabs stop %[1]s", task.ID, standing.Status)
	}
}
