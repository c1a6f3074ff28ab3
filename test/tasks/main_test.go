package tasks_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "dabs") }

func TestScripts(t *testing.T) { testscript.Run(t, scripts()) }

func TestOrdinaryUser(t *testing.T) { harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestScripts") }

const makeRepository = `git init -q; mkdir -p src; echo one >a.txt; echo two >src/b.txt; git add .; git commit -qm first`

// scripts adds $NODES, and:
//
//	repository            commit the current folder, with a.txt and src/b.txt
//	becomes TASK STATUS   wait until the task has that status
func scripts() testscript.Params {
	params := harness.DabsScripts("testdata")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("NODES", filepath.Join(env.WorkDir, "home", ".dabs", "nodes"))
		return setUp(env)
	}
	params.Cmds["repository"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		harness.Exec(ts, false, "sh", "-ec", makeRepository)
	}
	params.Cmds["becomes"] = becomes
	return params
}

func becomes(ts *testscript.TestScript, _ bool, args []string) {
	var info struct{ Task struct{ Status string } }
	reached := harness.Eventually(func() bool {
		output, _ := harness.Dabs(ts.Getenv("HOME"), "info", "--json", args[0]).Output()
		return json.Unmarshal(output, &info) == nil && info.Task.Status == args[1]
	})
	if !reached {
		ts.Fatalf("%s is %q, and did not become %s", args[0], info.Task.Status, args[1])
	}
}
