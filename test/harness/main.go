// Package harness runs the built commands as a user would, as root and as an
// ordinary user.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"paddock/internal/sys/userns"
)

// binVariable names the folder of built commands for child processes.
const binVariable = "PADDOCK_TEST_BIN"

// Main is a TestMain that puts the named commands on PATH first.
func Main(m *testing.M, commands ...string) {
	os.Exit(Run(m.Run, commands...))
}

// Run builds the named commands, puts them on PATH and calls body.
func Run(body func() int, commands ...string) int {
	userns.Become()
	status, err := run(body, commands)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return status
}

func run(body func() int, commands []string) (int, error) {
	if os.Getenv(accountVariable) != "" {
		return 0, becomeOrdinary()
	}
	if os.Getenv(binVariable) != "" {
		return body(), nil
	}
	bin, err := sharedTempDir("paddock-bin-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(bin)
	for _, command := range commands {
		if output, err := buildCommand(command, bin).CombinedOutput(); err != nil {
			return 0, fmt.Errorf("build %s: %w\n%s", command, err, output)
		}
	}
	_ = os.Setenv(binVariable, bin)
	_ = os.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
	return body(), nil
}

// sharedTempDir makes a folder that an ordinary user can read too.
func sharedTempDir(prefix string) (string, error) {
	dir, err := os.MkdirTemp("", prefix)
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// Need skips a test that this machine cannot run. In CI that is a failure.
func Need(t testing.TB, have bool, what string) {
	t.Helper()
	if have {
		return
	}
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must provide %s", what)
	}
	t.Skipf("needs %s", what)
}

// NeedProgram is Need for a program on PATH, whose path it returns.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Need(t, err == nil, name)
	return path
}
