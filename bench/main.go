// Command bench times the built commands against their peers in the same run
// and prints each ratio beside its target. Arguments choose suites by name.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/userns"
	"paddock/test/harness"
	"paddock/test/testnet"
)

// A suite measures one area. It starts in an empty folder, with an empty HOME.
type suite struct {
	name string
	run  func() error
	// everyUser repeats the suite as an ordinary user when root runs it.
	everyUser bool
	// isolated runs the suite on the host of a test network.
	isolated bool
}

func main() {
	testnet.Become()
	os.Exit(harness.Run(runSuites, commands()...))
}

func runSuites() int {
	status := 0
	for _, s := range suites() {
		if len(os.Args) > 1 && !slices.Contains(os.Args[1:], s.name) {
			continue
		}
		if s.isolated && !testnet.Inside() {
			if err := testnet.Rerun(s.name); err != nil {
				fmt.Fprintf(os.Stderr, "bench %s: %v\n", s.name, err)
				status = 1
			}
			continue
		}
		err := s.runInScratch()
		if err == nil && s.everyUser && os.Geteuid() == 0 {
			err = harness.AsOrdinaryUser(harness.WithRange, func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr }, s.name)
		}
		if err != nil {
			fmt.Fprintf(os.Stderr, "bench %s: %v\n", s.name, err)
			status = 1
		}
	}
	return status
}

func (s suite) runInScratch() error {
	who := "an ordinary user"
	if os.Geteuid() == 0 {
		who = "root"
	}
	fmt.Printf("\n%s, as %s\n", s.name, who)
	scratch, err := os.MkdirTemp("", "paddock-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Chdir("/"); _ = userns.RemoveAll(scratch) }()
	home, work := filepath.Join(scratch, "home"), filepath.Join(scratch, "work")
	if err := harness.MakeHome(home); err != nil {
		return err
	}
	if err := os.Mkdir(work, 0o755); err != nil {
		return err
	}
	defer restoreEnv(os.Environ())
	_ = os.Setenv("HOME", home)
	if err := os.Chdir(work); err != nil {
		return err
	}
	return s.run()
}

// restoreEnv keeps one suite's settings from the next.
func restoreEnv(env []string) {
	os.Clearenv()
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value)
	}
}
