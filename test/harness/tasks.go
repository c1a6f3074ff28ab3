package harness

import (
	"encoding/json"
	"path/filepath"
	"syscall"

	"paddock/internal/guest"

	"github.com/rogpeppe/go-internal/testscript"
)

const makeRepository = `git init -q; mkdir -p src; echo one >a.txt; echo two >src/b.txt; git add .; git commit -qm first`

// TaskScripts is DabsScripts with $NODES, and:
//
//	repository            commit the current folder, with a.txt and src/b.txt
//	task NAME RECIPE TEXT run shell text as a task's prompt, wait for it to succeed, and print its log
//	becomes TASK STATUS   wait until the task has that status
//	killbox TASK          kill its box, as a crash of the machine would
func TaskScripts(dir string) testscript.Params {
	params := DabsScripts(dir)
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("NODES", filepath.Join(env.WorkDir, "home", ".dabs", "nodes"))
		return setUp(env)
	}
	params.Cmds["repository"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		Exec(ts, false, "sh", "-ec", makeRepository)
	}
	params.Cmds["task"] = runTask
	params.Cmds["becomes"] = becomes
	params.Cmds["killbox"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(guest.Init.End(filepath.Join(ts.Getenv("NODES"), args[0]+".box", "box"), syscall.SIGKILL, Patience))
	}
	return params
}

func runTask(ts *testscript.TestScript, negate bool, args []string) {
	const run = `dabs run --detach --name "$1" "$2" "$3" >/dev/null || exit
		dabs wait "$1" >/dev/null; dabs logs "$1"; dabs info --json "$1" | grep -q '"exit": *0'`
	Exec(ts, negate, "sh", append([]string{"-c", run, "task"}, args...)...)
}

func becomes(ts *testscript.TestScript, _ bool, args []string) {
	var info struct{ Task struct{ Status string } }
	reached := Eventually(func() bool {
		output, _ := Dabs(ts.Getenv("HOME"), "info", "--json", args[0]).Output()
		return json.Unmarshal(output, &info) == nil && info.Task.Status == args[1]
	})
	if !reached {
		ts.Fatalf("%s is %q, and did not become %s", args[0], info.Task.Status, args[1])
	}
}
