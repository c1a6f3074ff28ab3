// Package doctor finds out whether this machine and account can run boxes, by
// running some, and says how to fix what they cannot.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"paddock/internal/driver/targets"

	"golang.org/x/sys/unix"

	"paddock/internal/box"
	"paddock/internal/git"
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
	if local := targets.Local(); local.Traits().HostSystem {
		t := &trial{target: local, stateDir: stateDir}
		checks = append(checks, []Check{{"box", t.boot}, {"overlay", t.overlay}, {"network", t.network}, {"ids", t.ids}, {"limits", t.limits}}...)
		checks = append(checks, Check{"ceilings", checkCeilings}, Check{"logout", checkLogout})
	}
	if recipes, err := engine.Recipes(); err == nil {
		checks = append(checks, recipeChecks(recipes)...)
	}
	return append(checks, serverChecks(targets.New(engine.Dir, engine.Note))...)
}

// Run reports each finding as it is made, and then whether none was a failure.
func Run(ctx context.Context, checks []Check, report func(Finding)) (healthy bool, err error) {
	healthy = true
	for _, check := range checks {
		detail, err := check.Run(ctx)
		finding := Finding{OK, check.Name, detail}
		if _, minor := errors.AsType[warning](err); ctx.Err() != nil {
			return false, ctx.Err()
		} else if minor {
			finding.Verdict, finding.Detail = Warn, err.Error()
		} else if err != nil {
			finding.Verdict, finding.Detail, healthy = Fail, err.Error(), false
		}
		report(finding)
	}
	return healthy, nil
}

// olderThan compares the first two numbers of a version.
func olderThan(version string, major, minor int) bool {
	have := make([]int, 2)
	_, _ = fmt.Sscanf(version, "%d.%d", &have[0], &have[1])
	return slices.Compare(have, []int{major, minor}) < 0
}

func checkKernel(context.Context) (string, error) {
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return "", err
	}
	return judgeKernel(unix.ByteSliceToString(system.Sysname[:]), unix.ByteSliceToString(system.Release[:]))
}

func judgeKernel(system, release string) (string, error) {
	switch {
	case system != "Linux":
		return system + ", where boxes run on a container engine or a server", nil
	case olderThan(release, 5, 12):
		return "", fmt.Errorf("boxes need system calls that Linux %s lacks: upgrade to 6.1 or later", release)
	case olderThan(release, 6, 1):
		return "", warnf("Linux %s is older than any that Paddock is tested on: upgrade to 6.1 or later", release)
	}
	return "Linux " + release, nil
}

func checkGit(ctx context.Context) (string, error) {
	if _, err := exec.LookPath("git"); err != nil {
		return "", errors.New("git is not on PATH, and boxes over a repository need it; install it, as with:\n  " + thisSystem().installGit())
	}
	said, err := git.Plain("/").Run(ctx, "version")
	if err == nil && olderThan(strings.TrimPrefix(said, "git version "), 2, 38) {
		err = warnf("%s cannot merge without a checkout, as landing and reviews do: install Git 2.38 or later", said)
	}
	return said, err
}
