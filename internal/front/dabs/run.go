package dabs

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	xterm "golang.org/x/term"

	"paddock/internal/box"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/task"
)

func (a *app) runCommand() *cobra.Command {
	var request task.Request
	var detach bool
	var cmd *cobra.Command
	cmd = a.command("run [flags] <recipe> [prompt]", "Start a task: a new worktree, a box, and the recipe's command", func(args []string) error {
		if err := command.RefuseBlank(cmd.Flags(), "name", "from", "branch", "target"); err != nil {
			return err
		}
		if cmd.Flags().Changed("count") && request.Count < 1 {
			return command.Usagef("--count takes a number from 1 to %d", task.MaxCount)
		}
		request.Recipe = args[0]
		if len(args) > 1 {
			if request.Prompt = args[1]; request.Prompt == "" {
				return task.ErrEmptyPrompt
			}
		}
		return a.runTask(request, detach)
	})
	cmd.Long = "The worktree takes the place of the recipe's . source. Outside a repository it is a copy.\n" +
		"The command has a terminal of its own, and goes on when you detach or close yours.\n" +
		"A recipe that is not an agent's gets the prompt as one more word.\n" +
		"Without a terminal, run waits as dabs wait does, and prints the task's log."
	cmd.Example = "  dabs run claude \"add VAT to invoices\" --name vat\n  dabs run codex \"fix the flaky login test\" --detach\n" +
		"  dabs run claude \"speed up the parser\" --count 3 --from v2.1"
	flags := cmd.Flags()
	flags.StringVar(&request.Name, "name", "", "the task's `name`; without it, one is made from the prompt")
	flags.BoolVarP(&detach, "detach", "d", false, "print the task's name and return, instead of attaching")
	flags.StringVar(&request.From, "from", "", "start from this branch, tag or commit (`ref`), not from HEAD")
	flags.StringVar(&request.Branch, "branch", "", "work on this `branch`, new or existing, not on dabs/NAME")
	flags.IntVar(&request.Count, "count", 0, "start `n` attempts, NAME-1 to NAME-n, and detach")
	flags.StringVar(&request.Target, "target", "", "run on this `target`, not on the recipe's")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) == 0:
			return command.Usagef("run needs a recipe, as in: dabs run claude \"fix the login test\"")
		case len(args) > 2:
			return command.Usagef("run takes the prompt as one argument: put it in quotes")
		}
		return nil
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if errors.As(err, new(*pflag.NotExistError)) || errors.As(err, new(*pflag.InvalidSyntaxError)) {
			return command.Usagef("%v; if that is the prompt, it must not start with \"-\"", err)
		}
		return cmd.Root().FlagErrorFunc()(cmd, err)
	})
	return a.JSONFlag(cmd, "describe the task as JSON, and detach")
}

func (a *app) runTask(request task.Request, detach bool) error {
	a.CatchSignals()
	a.note = unrepeated(a.note)
	if err := a.offerDevContainer(request.Recipe); err != nil {
		return err
	}
	start, done := a.taskStart()
	request.Start = start
	started, err := a.tasks.Run(a.Ctx, request)
	done()
	if errors.As(err, new(*recipe.UnknownError)) && request.Prompt == "" && strings.Contains(request.Recipe, " ") {
		return fmt.Errorf("%w; if that is the prompt, name an agent before it: dabs run claude PROMPT", err)
	}
	if len(started) == 0 {
		return err
	}
	switch {
	case detach || a.JSON || request.Count > 0:
		reportErr := a.announceTasks(started, request.Count > 0)
		return errors.Join(err, reportErr)
	case a.Interactive() && term.IsTerminal(a.Out):
		return a.attach(started[0].Name)
	}
	a.Logf("started %s; it goes on if you interrupt this", started[0].Name)
	return a.followTask(started[0])
}

// taskStart gives a task's terminal the size of ours, and asks for trust as dabs recipe does.
// Call done when the start is over.
func (a *app) taskStart() (start task.Start, done func()) {
	hush := func() {}
	start.Check = func(p *plan.Plan) error {
		hush()
		planned := p.Options.Task
		if err := a.askTrust(p, planned.Recipe); err != nil {
			return err
		}
		if planned.Count > 1 && p.Options.On == "" {
			hush = a.sayIfSlow("preparing %d attempts", planned.Count)
		} else {
			hush = a.sayIfSlow("preparing %s", planned.Name)
		}
		return nil
	}
	if columns, rows, err := xterm.GetSize(int(os.Stderr.Fd())); err == nil && columns > 0 && rows > 0 {
		start.Size = &driver.Size{Columns: uint16(columns), Rows: uint16(rows)}
	}
	return start, func() { hush() }
}

// announceTasks prints the names alone on stdout, for a script to keep.
func (a *app) announceTasks(started []*task.Task, asList bool) error {
	if a.JSON {
		return a.writeTasks(started, asList)
	}
	for _, t := range started {
		a.Printf("%s\n", t.Name)
	}
	if first := started[0]; len(started) > 1 {
		a.Notef("started %d attempts; see them with: dabs tasks", len(started))
	} else if first.Branch != "" {
		a.Notef("started on the branch %s; watch it with: dabs attach %s", first.Branch, first.Name)
	} else {
		a.Notef("started on a copy of this folder; watch it with: dabs attach %s", first.Name)
	}
	return nil
}

func (a *app) writeTasks(tasks []*task.Task, asList bool) error {
	a.tasks.Describe(a.Ctx, tasks...)
	var summaries []task.Summary
	for _, t := range tasks {
		summaries = append(summaries, t.Summary)
	}
	if asList {
		return command.WriteJSONList(a.Out, summaries)
	}
	return command.WriteJSON(a.Out, summaries[0])
}

// followTask prints a task's log, and returns when its command ends or its agent's turn is over.
func (a *app) followTask(t *task.Task) error {
	if t.IsAgent() {
		process, err := t.Process()
		if err != nil {
			return err
		}
		err = process.Watch(a.Ctx, func(current driver.State) bool { return box.StandingOf(current).Status.Busy() })
		if err != nil {
			return err
		}
	}
	if err := t.Log(a.Ctx, term.Safe(a.Out), !t.IsAgent()); err != nil {
		return err
	}
	return a.reportEnd(t)
}

// reportEnd says how a task stands after its log was followed, and gives its command's status.
func (a *app) reportEnd(t *task.Task) error {
	t.Refresh(a.Ctx)
	switch {
	case t.Exit != nil:
		a.Logf("the command ended with status %d", *t.Exit)
		return command.Exit(*t.Exit)
	case t.Status == box.Stopped:
		return &command.ExitError{Status: statusKilled, Err: box.StoppedError(t.Name)}
	case t.Status == box.Unreachable:
		return fmt.Errorf("%s: %s", t.Name, t.Message)
	}
	a.Logf("%s is %s; reply with: dabs send %[1]s TEXT", t.Name, t.Status)
	return nil
}
