// Package doctor finds out whether this machine and account can run boxes, by
// running some, and says how to fix what they cannot.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"paddock/internal/box"
	"paddock/internal/driver/targets"
	"paddock/internal/sys/program"
)

// A Verdict is how a check went.
type Verdict string

// The verdicts.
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

// Aligned lays out a finding so that those of all the checks line up.
func (f Finding) Aligned(checks []Check) string {
	width := 0
	for _, check := range checks {
		width = max(width, len(check.Name))
	}
	label := fmt.Sprintf("%-4s  %-*s  ", f.Verdict, width, f.Name)
	return label + strings.ReplaceAll(f.Detail, "\n", "\n"+strings.Repeat(" ", len(label)))
}

// Run reports each finding as it is made. The machine is healthy if none is a failure.
func Run(ctx context.Context, checks []Check, report func(Finding)) (healthy bool, err error) {
	healthy = true
	for _, check := range checks {
		detail, err := check.Run(ctx)
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		finding := Finding{OK, check.Name, detail}
		if errors.As(err, new(warning)) {
			finding.Verdict, finding.Detail = Warn, err.Error()
		} else if err != nil {
			finding.Verdict, finding.Detail, healthy = Fail, err.Error(), false
		}
		report(finding)
	}
	return healthy, nil
}
