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

// scripts is harness.TaskScripts with $WARM, the folder of warm states.
func scripts() testscript.Params {
	params := harness.TaskScripts("testdata")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("WARM", filepath.Join(env.WorkDir, "home", ".dabs", "warm"))
		return setUp(env)
	}
	return params
}
