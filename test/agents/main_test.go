// Package agents_test has the scripts for recipes with an agent block: a small
// fake agent's in testdata/scripts, and the real clients' in testdata/real.
package agents_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/box/node"
	"paddock/test/harness"
	"paddock/test/testnet"
)

// realKey is what no box may see.
const realKey = "sk-real-0123456789abcdefghijklmnopqrstuv"

func TestMain(m *testing.M) { testnet.Main(m, "dabs") }

func TestScripts(t *testing.T) { testscript.Run(t, scripts("testdata/scripts")) }

func TestOrdinaryUser(t *testing.T) { harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestScripts") }

// scripts sets $REAL_KEY, and $FAKE to the folder of the fake agent and its
// recipe. Its command "kill-box TASK" ends a box as a crash would.
func scripts(dir string) testscript.Params {
	params := harness.TaskScripts(dir)
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("REAL_KEY", realKey)
		env.Setenv("SSL_CERT_FILE", testnet.Authority())
		env.Setenv("FAKE", env.WorkDir+"/fake")
		if err := os.CopyFS(env.Getenv("FAKE"), os.DirFS("testdata/fake")); err != nil {
			return err
		}
		return setup(env)
	}
	params.Cmds["kill-box"] = func(ts *testscript.TestScript, _ bool, args []string) {
		pid, err := testnet.Init.PID(ts.Getenv("HOME"), node.TaskBoxID(args[0]))
		ts.Check(err)
		ts.Check(syscall.Kill(pid, syscall.SIGKILL))
	}
	return params
}
