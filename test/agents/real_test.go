//go:build backends

package agents_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

// Where .ci/install puts the packages from npm, and a Node that is new enough for all of them.
const (
	packagesDir = "/opt/paddock-npm/node_modules"
	nodeDir     = "/opt/paddock-node/bin"
)

// startPatience is for a client's start, which is no quick step: OpenCode computes for
// 3 s before it prints anything, and for 12 s before it shows its prompt.
const startPatience = 4 * time.Minute

// TestBackendAgents runs the real clients under the bundled recipes, as an ordinary user.
func TestBackendAgents(t *testing.T) {
	harness.NeedProgram(t, "tmux")
	harness.NeedProgram(t, filepath.Join(nodeDir, "node"))
	for _, client := range []string{"claude", "codex", "gemini", "opencode", "pi"} {
		harness.NeedProgram(t, filepath.Join(packagesDir, ".bin", client))
	}
	if os.Geteuid() == 0 {
		harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestBackendAgents")
		return
	}
	params := scripts("testdata/real")
	// Clients that start together starve each other, so the scripts take turns.
	var turn sync.Mutex
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		turn.Lock()
		env.Defer(turn.Unlock)
		return setup(env)
	}
	params.Cmds["started"] = started
	params.Cmds["terminal"] = terminal
	params.Cmds["install"] = install
	// "stand-in" answers in the place of every API.
	params.Cmds["stand-in"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		impersonate(ts, &standIn{dir: ts.Getenv("WORK")})
	}
	testscript.Run(t, params)
}

// started is "started TASK CUE", which waits until the task's first prompt has reached
// the stand-in. The task must not be done, ask or end before that.
func started(ts *testscript.TestScript, _ bool, args []string) {
	task, cue := args[0], args[1]
	for deadline := time.Now().Add(startPatience); time.Now().Before(deadline); time.Sleep(250 * time.Millisecond) {
		if requests, _ := os.ReadFile(ts.Getenv("WORK") + "/requests.log"); strings.Contains(string(requests), cue) {
			return
		}
		listed, err := harness.Dabs(ts.Getenv("HOME"), "tasks", "--all", "--json").Output()
		ts.Check(err)
		if regexp.MustCompile(`"status": "(done|waiting|exited)"`).Match(listed) {
			ts.Fatalf("%s is not working while it starts: %s", task, listed)
		}
	}
	ts.Fatalf("%s did not send %s within %s", task, cue, startPatience)
}

// install is "install CLIENT", which puts it in the home and on PATH, as its maker's installer or npm does.
func install(ts *testscript.TestScript, _ bool, args []string) {
	client, home := args[0], ts.Getenv("HOME")
	program, err := filepath.EvalSymlinks(filepath.Join(packagesDir, ".bin", client))
	ts.Check(err)
	bin := filepath.Join(home, ".local/bin")
	switch client {
	case "claude":
		installed := filepath.Join(home, ".local/share/claude/versions/2.1.0")
		ts.Check(os.MkdirAll(filepath.Dir(installed), 0o755))
		ts.Check(ts.Exec("cp", "--reflink=auto", program, installed))
		program = installed
	case "codex":
		modules := filepath.Join(home, ".local/lib/node_modules")
		inner := filepath.Join(modules, "@openai/codex/node_modules/@openai")
		ts.Check(os.MkdirAll(inner, 0o755))
		platforms, _ := fs.Glob(os.DirFS(packagesDir), "@openai/codex-linux-*")
		ts.Check(ts.Exec("cp", "-RT", "--reflink=auto", filepath.Join(packagesDir, "@openai/codex"), filepath.Join(modules, "@openai/codex")))
		for _, platform := range platforms {
			ts.Check(ts.Exec("cp", "-R", "--reflink=auto", filepath.Join(packagesDir, platform), inner))
		}
		program = strings.Replace(program, packagesDir, modules, 1)
	}
	// What a failed script's agent showed says more than the line that failed.
	ts.Defer(func() {
		for _, task := range []string{"day", "first", "second"} {
			if output, err := harness.Dabs(home, "logs", task).Output(); err == nil {
				ts.Logf("%s printed:\n%s", task, output[max(0, len(output)-3000):])
			}
		}
	})
	ts.Check(os.MkdirAll(bin, 0o755))
	ts.Check(os.Symlink(program, filepath.Join(bin, client)))
	ts.Setenv("PATH", bin+":"+nodeDir+":"+ts.Getenv("PATH"))
}

func appendLine(dir, name, line string) {
	if file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644); err == nil {
		fmt.Fprintln(file, line)
		_ = file.Close()
	}
}
