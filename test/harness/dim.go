package harness

import (
	"errors"
	"os/exec"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/sys/userns"
)

// WithController gives each script a controller of its own, which ends with it.
func WithController(params testscript.Params) testscript.Params {
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		root := filepath.Join(env.WorkDir, "state")
		env.Setenv("DIM_STATE_ROOT", root)
		env.Setenv("DIM_GITEA_PORT", "0")
		env.Setenv("GIT_TERMINAL_PROMPT", "0")
		env.Setenv("GORACE", raceOptions)
		env.Defer(func() {
			stop := exec.Command("dim", "controller", "stop")
			stop.Env = []string{"DIM_STATE_ROOT=" + root, "GORACE=" + raceOptions}
			_, err := Stdout(stop)
			raced := findRace(filepath.Join(root, "controller.log"))
			removed := userns.RemoveAll(root)
			if err := errors.Join(err, raced, removed); err != nil {
				env.T().Fatal(err)
			}
		})
		return setUp(env)
	}
	return params
}
