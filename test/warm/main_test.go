package warm_test

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "dabs") }

func TestScripts(t *testing.T) { testscript.Run(t, scripts()) }

func TestOrdinaryUser(t *testing.T) { harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestScripts") }

// scripts is harness.TaskScripts with $WARM, the folder of warm states, and:
//
//	task NAME RECIPE TEXT   run shell text as a task's prompt, wait for it to succeed, and print its log
func scripts() testscript.Params {
	params := harness.TaskScripts("testdata")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("WARM", filepath.Join(env.WorkDir, "home", ".dabs", "warm"))
		return setUp(env)
	}
	params.Cmds["task"] = func(ts *testscript.TestScript, negate bool, args []string) {
		const run = `dabs run --detach --name "$1" "$2" "$3" >/dev/null || exit
			dabs wait "$1" >/dev/null; dabs logs "$1"; dabs info --json "$1" | grep -q '"exit": *0'`
		harness.Exec(ts, negate, "sh", append([]string{"-c", run, "task"}, args...)...)
	}
	return params
}
