// Package helper is the command line of paddock-helper, which only dabs and dim run.
package helper

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"paddock/internal/dim/ci/interpreter"
	"paddock/internal/dim/ci/workflow"
	"paddock/internal/front/web/colour"
	"paddock/internal/sys/program"
	"paddock/internal/sys/version"
)

// Main takes the caller's release and a job, and returns the exit status.
func Main(args []string) int {
	if len(args) != 2 {
		return fail(2, fmt.Errorf("this is a part of Paddock %s that dabs and dim run for themselves: see `dim --help`", version.Number))
	}
	release, job := args[0], args[1]
	if release != version.Number {
		return fail(program.MismatchStatus, fmt.Errorf("it is of release %s, and was called by %s", version.Number, release))
	}
	switch job {
	case "check":
	case "interpret":
		if err := interpret(); err != nil {
			return fail(1, err)
		}
	case colour.Job:
		if err := highlight(os.Stdin, os.Stdout); err != nil {
			return fail(1, err)
		}
	default:
		return fail(program.MismatchStatus, fmt.Errorf("it has no job %q", job))
	}
	return 0
}

func fail(status int, err error) int {
	fmt.Fprintf(os.Stderr, "%s: %v\n", program.Helper, err)
	return status
}

// interpret carries out a CI run: the request is on stdin, the log goes to stderr and the report to stdout.
func interpret() error {
	var request workflow.Request
	decoder := json.NewDecoder(os.Stdin)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return fmt.Errorf("read the run's request: %w", err)
	}
	report, err := interpreter.Run(context.Background(), request, os.Stderr)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(report)
}
