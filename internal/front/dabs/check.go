package dabs

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box/plan"
	"paddock/internal/change/check"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/place"
	"paddock/internal/sys/termfilter"
	"paddock/internal/task"
)

type checkFlags struct{ send, log bool }

func (a *app) checkCommand() *cobra.Command {
	var f checkFlags
	cmd := a.command("check [flags] <node>", "Run the project's checks on the result of landing some work", func(args []string) error { return a.check(args[0], f) })
	cmd.Long = "The checks are task.check in the dabs.yaml of the base branch. They run in a new box with no secrets.\n" +
		"They also run by themselves at the end of a task's turn. The status is 1 if one fails.\n" +
		"--send and --log use the last verdict if the files are still the same."
	cmd.Example = "  dabs check vat\n  dabs check vat --send"
	cmd.Flags().BoolVar(&f.send, "send", false, "send the output of the failed checks to the task's agent")
	cmd.Flags().BoolVar(&f.log, "log", false, "print all that the checks printed")
	return a.JSONFlag(cmd, "print the verdict as JSON")
}

// checkStart asks for trust as dabs run does.
func (a *app) checkStart() task.Start {
	return task.Start{Check: func(p *plan.Plan) error { return a.askTrust(p, p.Options.Task.Recipe) }}
}

func (a *app) check(handle string, f checkFlags) error {
	a.CatchSignals()
	rerun := task.RerunAlways
	if f.send || f.log {
		rerun = task.RerunNever
	}
	checked, err := a.tasks.Check(a.Ctx, handle, rerun, a.checkStart())
	if err != nil {
		return err
	}
	if err := a.showChecked(checked, f); err != nil {
		return err
	}
	onto := term.Tilde(checked.Onto)
	switch {
	case checked.Passed:
		a.Logf("%s passes on the merge with %s", checked.Name, onto)
		return nil
	case !f.send:
		return fmt.Errorf("%s fails on the merge with %s: %s", checked.Name, onto, strings.Join(checked.FailedNames(), ", "))
	}
	if err := a.tasks.SendFailure(a.Ctx, checked); err != nil {
		return err
	}
	a.Logf("sent the failure to %s", checked.Name)
	return nil
}

func (a *app) showChecked(checked task.Checked, f checkFlags) error {
	switch {
	case a.JSON:
		return command.WriteJSON(a.Out, checked)
	case !f.log:
		printVerdict(a.Out, checked.Verdict)
		return nil
	}
	for _, result := range checked.Results {
		a.Printf("%s\n", resultLine(result))
		if _, err := io.WriteString(termfilter.IfTerminal(a.Out, nil), result.Log); err != nil {
			return err
		}
	}
	return nil
}

// printVerdict gives each check a line, and one that failed an excerpt of its output.
func printVerdict(w io.Writer, verdict *check.Verdict) {
	const logLines = 20
	for _, result := range verdict.Results {
		term.Printf(w, "%s\n", resultLine(result))
		if result.Passed {
			continue
		}
		for line := range strings.Lines(result.Excerpt(logLines)) {
			term.Printf(w, "  | %s\n", strings.TrimSuffix(line, "\n"))
		}
	}
	if !verdict.Passed && len(verdict.Denied) > 0 {
		term.Printf(w, "the checks were denied %s: allow what they need under egress\n", term.Line(place.FirstFew(verdict.Denied)))
	}
}

func resultLine(r check.Result) string {
	if r.Passed {
		return fmt.Sprintf("passed  %s (%.1f s)", r.Name, r.Seconds)
	}
	return fmt.Sprintf("FAILED  %s (%.1f s): %s %s", r.Name, r.Seconds, term.OneLine(r.Command), term.OneLine(r.Reason))
}
