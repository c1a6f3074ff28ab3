package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"paddock/internal/sys/userns"
)

// A User has a home and a folder to work in, for tests that a script cannot express.
type User struct {
	testing.TB
	Home, Dir string
}

// NewUser makes one under root, and ends its boxes and controller with the test.
func NewUser(t testing.TB, root string) User {
	u := User{t, filepath.Join(root, "home"), filepath.Join(root, "project")}
	u.Check(MakeHome(u.Home))
	u.Check(os.MkdirAll(u.Dir, 0o755))
	t.Cleanup(func() {
		_, _ = u.Try("dim", "controller", "stop")
		u.Check(RemoveNodes(u.Home))
		// Workspaces hold files of subordinate IDs, which the test itself may not delete.
		u.Check(userns.RemoveAll(filepath.Join(u.Home, ".local", "state", "dim")))
	})
	return u
}

// Check ends the test on an error.
func (u User) Check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

// Write puts an executable file in the user's folder.
func (u User) Write(name, content string) {
	u.Helper()
	path := filepath.Join(u.Dir, name)
	u.Check(os.MkdirAll(filepath.Dir(path), 0o755))
	u.Check(os.WriteFile(path, []byte(content), 0o755))
}

// Command prepares a program as the user would run it.
func (u User) Command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = u.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + u.Home, "TMPDIR=" + os.TempDir(), "DIM_GITEA_PORT=0", "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}

// Try returns a program's stdout, trimmed.
func (u User) Try(argv ...string) (string, error) {
	stdout, err := Stdout(u.Command(argv...))
	return strings.TrimSpace(stdout), err
}

// Stdout runs a program. An error holds both of its outputs.
func Stdout(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", strings.Join(cmd.Args, " "), err, stdout, &stderr)
	}
	return string(stdout), err
}

// Output is Stdout for a program that must succeed.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	stdout, err := Stdout(cmd)
	if err != nil {
		t.Fatal(err)
	}
	return stdout
}

// Run is Try for a program that must succeed.
func (u User) Run(argv ...string) string {
	u.Helper()
	stdout, err := u.Try(argv...)
	u.Check(err)
	return stdout
}

// Decode runs a command with --json.
func Decode[T any](u User, argv ...string) (value T) {
	u.Helper()
	u.Check(json.Unmarshal([]byte(u.Run(append(argv, "--json")...)), &value))
	return value
}

// ProcessesOf gives the arguments of each process that runs a program, by PID.
func ProcessesOf(program string) map[int]string {
	binary, _ := os.Stat(program)
	found := Processes()
	maps.DeleteFunc(found, func(pid int, _ string) bool {
		running, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
		return err != nil || !os.SameFile(running, binary)
	})
	return found
}

// Processes gives the arguments of every process, by PID.
func Processes() map[int]string {
	found := map[int]string{}
	all, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range all {
		pid, _ := strconv.Atoi(filepath.Base(process))
		arguments, _ := os.ReadFile(process + "/cmdline")
		found[pid] = strings.ReplaceAll(strings.TrimSuffix(string(arguments), "\x00"), "\x00", " ")
	}
	return found
}
