package workspaces_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/dim/workspace"
	"paddock/internal/driver"
	"paddock/internal/driver/native"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/userns"
	"paddock/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "dim", "dabs") }

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, scripts("testdata"))
}

func TestOrdinaryUser(t *testing.T) {
	t.Parallel()
	harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestScripts/(story|fork|limits|image|list|warm)$")
}

func TestUserWithOneID(t *testing.T) {
	t.Parallel()
	harness.RerunAsOrdinaryUser(t, harness.SingleID, "TestScripts/(story|fork|list|refresh)$")
}

// scripts gives each script a controller of its own, $EXAMPLES, the condition
// [limits], and:
//
//	project NAME DIR        commit all of DIR, and make it the root app of a project
//	free-port NAME          set a variable to a free port of the loopback
//	kill-box DIR            end a workspace's box behind dim's back, as a reboot does
//	land PROJECT DIR        commit all of DIR, and get it reviewed and merged
func scripts(dir string) testscript.Params {
	params := harness.Scripts(dir)
	setup, condition := params.Setup, params.Condition
	params.Setup = func(env *testscript.Env) error {
		examples, err := filepath.Abs("../../examples")
		if err != nil {
			return err
		}
		env.Setenv("EXAMPLES", examples)
		env.Setenv("DIM_STATE_ROOT", filepath.Join(env.WorkDir, "state"))
		env.Setenv("DIM_GITEA_PORT", "0")
		env.Defer(func() { cleanUp(env) })
		return setup(env)
	}
	params.Condition = func(name string) (bool, error) {
		if name == "limits" {
			return cgroup.Check(workspace.DefaultLimits()) == nil, nil
		}
		return condition(name)
	}
	const commit = `cd "$1" && git init -q && git add -A && git commit -qm Change && `
	params.Cmds["project"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(ts.Exec("sh", "-c", commit+`dim project create "$0" --root app --url . --protect main`, args[0], args[1]))
	}
	params.Cmds["land"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(ts.Exec("sh", "-c", commit+`url=$(dim repo url "$0" app) head=$(git rev-parse HEAD) &&
			dim x git push -q "$url" "HEAD:refs/heads/c$head" &&
			n=$(dim review create "$0" app "c$head" | sed -n 's/^number: //p') &&
			dim review approve "$0" "$n" --commit "$head" && dim review merge "$0" "$n" && dim x git pull -q --ff-only "$url" main`, args[0], args[1]))
	}
	params.Cmds["kill-box"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(native.Driver{}.Stop(driver.Ref{Dir: ts.MkAbs(filepath.Join(args[0], "box"))}))
	}
	params.Cmds["free-port"] = func(ts *testscript.TestScript, _ bool, args []string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		ts.Check(err)
		ts.Setenv(args[0], strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
		ts.Check(listener.Close())
	}
	return params
}

// cleanUp ends what a script left running, and deletes files of other owners.
func cleanUp(env *testscript.Env) {
	dim := func(args ...string) {
		cmd := exec.Command("dim", args...)
		cmd.Env = env.Vars
		_ = cmd.Run()
	}
	root := filepath.Join(env.WorkDir, "state")
	left, _ := os.ReadDir(filepath.Join(root, "workspaces"))
	for _, w := range left {
		dim("workspace", "stop", w.Name())
	}
	dim("controller", "stop")
	_, _ = userns.RemoveAll(root), harness.RemoveNodes(filepath.Join(env.WorkDir, "home"))
}
