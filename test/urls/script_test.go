package urls_test

import (
	"os/exec"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

// TestScripts gives each script a controller with the project acme.
func TestScripts(t *testing.T) {
	t.Parallel()
	params := harness.Scripts("testdata")
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("DIM_GITEA_PORT", "0")
		if err := setup(env); err != nil {
			return err
		}
		run := func(argv ...string) error {
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Env = env.Vars
			_, err := harness.Stdout(cmd)
			return err
		}
		env.Defer(func() { _ = run("dim", "controller", "stop") })
		return run("dim", "project", "create", "acme")
	}
	testscript.Run(t, params)
}
