package ci_test

import (
	"errors"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/sys/cgroup"
	"paddock/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "dim", "paddock-helper") }

func TestOrdinaryUser(t *testing.T) {
	t.Parallel()
	harness.RerunAsOrdinaryUser(t, harness.SingleID, "TestScripts/(gate|merge|secrets|limits|warm)$")
}

// The project acme gets its repository app from the folder src, which stays as the clone.
const createProject = `cd src && git init -q && git add -A && git commit -qm Start &&
dim project create acme --root app --url "$PWD" --protect main && dim git setup && git remote add origin "$(dim repo url acme app)"`

func TestScripts(t *testing.T) { runScripts(t, "testdata") }

// runScripts gives each script a controller of its own, the condition [limits], and:
//
//	project               create acme from src, and go there
//	push BRANCH [ARG...]  commit everything, and push it to BRANCH
func runScripts(t *testing.T, dir string) {
	t.Parallel()
	params := harness.WithController(harness.Scripts(dir))
	condition := params.Condition
	params.Condition = func(name string) (bool, error) {
		if name != "limits" {
			return condition(name)
		}
		enforced := cgroup.Check(cgroup.Limits{CPUs: 1, Memory: 1 << 30, Pids: 100}) == nil
		if !enforced && os.Geteuid() == 0 && os.Getenv("CI") != "" {
			return false, errors.New("CI must let root make cgroups")
		}
		return enforced, nil
	}
	params.Cmds["project"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Check(ts.Exec("sh", "-c", createProject))
		ts.Check(ts.Chdir("src"))
	}
	params.Cmds["push"] = func(ts *testscript.TestScript, _ bool, args []string) {
		const script = `branch=$1; shift; git add -A && git commit -q --allow-empty -m Change && git push -f "$@" origin "HEAD:refs/heads/$branch"`
		ts.Check(ts.Exec("sh", append([]string{"-c", script, "sh"}, args...)...))
	}
	testscript.Run(t, params)
}
