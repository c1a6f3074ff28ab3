package dim

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	terminal "golang.org/x/term"

	"paddock/internal/dim/ci"
	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

func (a *app) ciCommands() *cobra.Command {
	return command.Group("ci", "Check pushed commits, and gate merges on the result", a.runnerCommands(), a.ciSecretCommands(), a.ciLogCommand(),
		a.record("runs "+projectArg(), "List a project's runs, oldest first", a.listRuns),
		a.record("rerun PROJECT RUN", "Queue a run again, under a new number", a.rerun))
}

func (a *app) listRuns(args []string) error {
	name := controller.Named{Name: strings.Join(args, "")}
	if err := a.checkOwn(name.Name, ""); err != nil {
		return err
	}
	runs, err := hostOrWorkspace(a, controller.RunList, name, http.MethodGet, "/api/ci/runs")
	if err != nil {
		return err
	}
	return command.List(a.Frame, runs, []string{"number", "status", "repository", "checks", "commit", "took", "detail"}, func(r ci.Run) []string {
		took := ""
		if !r.StartedAt.IsZero() && r.Status.Ended() {
			took = r.FinishedAt.Sub(r.StartedAt).Round(10 * time.Millisecond).String()
		}
		return []string{strconv.Itoa(r.Number), string(r.Status), r.Alias, visible.Line(r.Subject()), forge.Abbrev(r.Commit), took, visible.Line(r.Detail)}
	})
}

// runID reads [PROJECT] RUN, where RUN is a number or the word last.
func (a *app) runID(args []string) (ci.ID, error) {
	name, run := splitProject(args)
	if run != "last" && parseNumber(run) == 0 {
		return ci.ID{}, refusal.New("%q is not a run: give its number, or last", run)
	}
	return ci.ID{Project: name, Number: parseNumber(run)}, a.checkOwn(name, "")
}

func (a *app) rerun(args []string) error {
	id, err := a.runID(args)
	if err != nil {
		return err
	}
	r, err := controller.RunAgain.Do(a.Ctx, id)
	if err != nil {
		return err
	}
	return printRecord(a, r, "number", strconv.Itoa(r.Number), "status", string(r.Status), "repository", r.Alias, "checks", visible.Line(r.Subject()), "commit", r.Commit)
}

func (a *app) ciLogCommand() *cobra.Command {
	var follow bool
	cmd := a.Command("log "+projectArg()+" RUN", "Print the log of a run, given by number or as last", func(args []string) error {
		id, err := a.runID(args)
		if err != nil {
			return err
		}
		end, err := a.printLog(ci.Cursor{ID: id, Wait: follow})
		if err != nil {
			return err
		}
		a.Notef("run %d: %s", end.Next.Number, strings.TrimSuffix(string(end.Status)+": "+visible.Line(end.Detail), ": "))
		if follow && !end.Status.OK() {
			return command.Exit(command.StatusFailure)
		}
		return nil
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "wait for the run to end, and exit 1 if it failed or was cancelled")
	return cmd
}

// printLog returns the last chunk that it read.
func (a *app) printLog(at ci.Cursor) (ci.LogChunk, error) {
	out := term.Safe(a.Out)
	for {
		route := fmt.Sprintf("/api/ci/runs/%d/log?offset=%d&wait=%t", at.Number, at.Offset, at.Wait)
		chunk, err := hostOrWorkspace(a, controller.RunLog, at, http.MethodGet, route)
		if err == nil {
			_, err = out.Write(chunk.Text)
		}
		if err != nil || chunk.Last || !at.Wait && len(chunk.Text) == 0 {
			return chunk, err
		}
		at = chunk.Next
	}
}

func (a *app) ciSecretCommands() *cobra.Command {
	return command.Group("secret", "Values that only the runs of protected branches receive",
		a.Command("set PROJECT NAME", "Add or replace a secret, read from stdin", func(args []string) error {
			value, err := a.readSecret(args[1])
			if err == nil {
				_, err = controller.SecretSet.Do(a.Ctx, ci.Secret{Project: args[0], Name: args[1], Value: value})
			}
			return err
		}),
		a.record("list PROJECT", "List the secrets' names", func(args []string) error {
			return printAll(a, controller.SecretList, controller.Named{Name: args[0]}, []string{"name"}, func(name string) []string { return []string{name} })
		}),
		a.Command("rm PROJECT NAME", "Delete a secret", func(args []string) error {
			_, err := controller.SecretRemove.Do(a.Ctx, ci.Secret{Project: args[0], Name: args[1]})
			return err
		}))
}

// readSecret drops the byte order mark and the final line end that an editor or echo adds.
func (a *app) readSecret(name string) ([]byte, error) {
	if term.IsTerminal(a.In) {
		term.Printf(a.Err, "Value of %s: ", name)
		defer a.Notef("")
		return terminal.ReadPassword(int(a.In.Fd()))
	}
	value, err := io.ReadAll(io.LimitReader(a.In, 2*ci.MaxSecret))
	return []byte(strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(string(value), "\ufeff"), "\n"), "\r")), err
}
