// Package doctor finds out whether this machine and account can run boxes, by
// running some, and says how to fix what they cannot.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/driver/targets"
	"paddock/internal/front/command"
	"paddock/internal/sys/program"
)

// A Verdict is how a check went.
type Verdict string

const (
	OK   Verdict = "ok"
	Warn Verdict = "warn" // boxes run, but a feature is missing
	Fail Verdict = "fail"
)

// A Finding is the outcome of one check. Unless that is OK, its detail ends in the fix.
type Finding struct {
	Verdict Verdict `json:"status"`
	Name    string  `json:"name"`
	Detail  string  `json:"detail"`
}

// A Check returns what it saw, or an error that holds the fix.
type Check struct {
	Name string
	Run  func(ctx context.Context) (detail string, err error)
}

// A warning is an error that leaves most boxes working.
type warning struct{ error }

func warnf(format string, args ...any) error { return warning{fmt.Errorf(format, args...)} }

// Checks lists the checks of a command whose boxes live under stateDir.
func Checks(engine *box.Engine, stateDir string) []Check {
	checks := []Check{{"kernel", checkKernel}, {"git", checkGit}}
	if err := program.CheckStatic("a box in a container, on a server or with `nested`"); err != nil {
		checks = append(checks, Check{"build", func(context.Context) (string, error) { return "", warning{err} }})
	}
	if local := targets.Local(); local.Traits().HostSystem {
		t := &trial{target: local, stateDir: stateDir}
		checks = append(checks, []Check{{"box", t.boot}, {"overlay", t.overlay}, {"network", t.network}, {"ids", t.ids}, {"limits", t.limits}}...)
		checks = append(checks, Check{"ceilings", checkCeilings}, Check{"logout", checkLogout})
	}
	if recipes, err := engine.Planner.Recipes(); err == nil {
		checks = append(checks, recipeChecks(recipes)...)
	}
	return append(checks, serverChecks(targets.New(engine.Dir, engine.Note))...)
}

// HelperProgram checks the program that runs CI workflows.
func HelperProgram() Check {
	return Check{"helper", func(context.Context) (string, error) {
		if err := program.CheckHelper(); err != nil {
			return "", warnf("CI cannot run: %w", err)
		}
		return program.Helper + " is installed", nil
	}}
}

// Aligned lays out a finding so that those of all the checks line up.
func (f Finding) Aligned(checks []Check) string {
	width := 0
	for _, check := range checks {
		width = max(width, len(check.Name))
	}
	label := fmt.Sprintf("%-4s  %-*s  ", f.Verdict, width, f.Name)
	return label + strings.ReplaceAll(f.Detail, "\n", "\n"+strings.Repeat(" ", len(label)))
}

// Command declares a program's doctor. It runs the checks, and prints each
// finding in the given format as it is made. A failure exits 1.
func Command(f *command.Frame, use, short string, list func() ([]Check, error), format func(Finding, []Check) string) *cobra.Command {
	var inBox bool
	cmd := f.Command(use, short, func([]string) error {
		if inBox {
			return probe(f.Ctx)
		}
		f.CatchSignals()
		checks, err := list()
		if err != nil {
			return err
		}
		return runAll(f, checks, format)
	})
	cmd.Flags().BoolVar(&inBox, probeFlag, false, "")
	_ = cmd.Flags().MarkHidden(probeFlag)
	return cmd
}

func runAll(f *command.Frame, checks []Check, format func(Finding, []Check) string) error {
	var findings []Finding
	status := 0
	for _, check := range checks {
		detail, err := check.Run(f.Ctx)
		if f.Ctx.Err() != nil {
			return f.Ctx.Err()
		}
		finding := Finding{OK, check.Name, detail}
		if errors.As(err, new(warning)) {
			finding.Verdict, finding.Detail = Warn, err.Error()
		} else if err != nil {
			finding.Verdict, finding.Detail, status = Fail, err.Error(), command.StatusFailure
		}
		findings = append(findings, finding)
		if !f.JSON {
			f.Printf("%s\n", format(finding, checks))
		}
	}
	if f.JSON {
		if err := command.WriteJSONList(f.Out, findings); err != nil {
			return err
		}
	}
	return command.Exit(status)
}
