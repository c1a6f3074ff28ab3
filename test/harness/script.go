package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/sys/userns"
)

// A ScriptCommand is a command that scripts may use.
type ScriptCommand = func(ts *testscript.TestScript, negate bool, args []string)

// Scripts returns the settings for the scripts in dir. Each has $WORK/home as
// its home, with a Git identity. Beyond testscript's own, they may use the
// conditions [root] and [range] (several IDs), and:
//
//	status N PROGRAM ARG...           run it and expect exit status N, or -1 for a signal
//	eventually PROGRAM ARG...         repeat it until it succeeds
//	capture NAME REGEXP               set NAME to the first group in the last stdout
//	need PROGRAM...                   skip without them, or fail in CI
//	sh TEXT...                        run shell text on the host
//	expand FILE                       replace the variables in a file
//	stage NAME                        stage a busybox image, after "need busybox"
//	reads PROGRAM ARGS...             exec, and fail if any file under $WORK changes
func Scripts(dir string) testscript.Params {
	return testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Setenv("HOME", home)
			env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
			env.Setenv(binVariable, os.Getenv(binVariable))
			env.Values[scriptTest{}] = env.T()
			return MakeHome(home)
		},
		Condition: func(name string) (bool, error) {
			switch name {
			case "root":
				return os.Geteuid() == 0, nil
			case "range":
				return userns.HasRange(), nil
			}
			return false, errors.New("unknown condition " + name)
		},
		Cmds: map[string]ScriptCommand{
			"status": status, "eventually": eventually, "capture": capture, "need": need, "sh": sh, "expand": expand, "stage": stage, "reads": reads,
		},
	}
}

// MakeHome creates a home directory with a Git identity.
func MakeHome(home string) error {
	const config = "[user]\n\tname = Test User\n\temail = test@example.invalid\n[init]\n\tdefaultBranch = main\n"
	return errors.Join(os.MkdirAll(home, 0o755), os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o644))
}

func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// Patience is how long tests wait for something that should happen at once.
const Patience = 30 * time.Second

// Eventually reports whether done became true within Patience.
func Eventually(done func() bool) bool {
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}

func eventually(ts *testscript.TestScript, negate bool, args []string) {
	if !Eventually(func() bool { return (ts.Exec(args[0], args[1:]...) == nil) != negate }) {
		ts.Fatalf("did not happen within %s", Patience)
	}
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if len(match) < 2 {
		ts.Fatalf("stdout has no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

func need(ts *testscript.TestScript, _ bool, programs []string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err == nil {
			continue
		}
		if _, err := os.Stat(program); err == nil && filepath.IsAbs(program) {
			continue // a file of data
		}
		if os.Getenv("CI") != "" {
			ts.Fatalf("CI must provide %s", program)
		}
		ts.Value(scriptTest{}).(testscript.T).Skip("needs " + program)
	}
}

// Exec runs a program for a script's command, which "!" may have negated.
func Exec(ts *testscript.TestScript, negate bool, program string, args ...string) {
	if err := ts.Exec(program, args...); (err != nil) != negate {
		ts.Fatalf("unexpected result: %v", err)
	}
}

func sh(ts *testscript.TestScript, negate bool, args []string) {
	Exec(ts, negate, "sh", "-ec", strings.Join(args, " "))
}

func expand(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o644))
}

func stage(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(BusyboxRoot(filepath.Join(ts.Getenv("HOME"), ".dabs", "images", args[0], "rootfs")))
}

// scriptTest is the key of a script's own test among its values.
type scriptTest struct{}
