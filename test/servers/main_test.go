package servers_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/box"
	"paddock/internal/sys/userns"
	"paddock/test/harness"
)

func TestMain(m *testing.M) {
	userns.Become(box.Roles()...)
	harness.Main(m, "dabs")
}

// TestScripts needs no server.
func TestScripts(t *testing.T) { testscript.Run(t, scripts("scripts")) }

func TestOrdinaryUser(t *testing.T) { harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestScripts") }

// scripts adds:
//
//	repository     commit the current folder, with a.txt
//	recipes        write dabs.yaml from recipes.in, with the script's $IMAGE and $REGISTRY
func scripts(dir string) testscript.Params {
	params := harness.DabsScripts("testdata/" + dir)
	params.Cmds["recipes"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		filled := strings.NewReplacer("$IMAGE", ts.Getenv("IMAGE"), "$REGISTRY", ts.Getenv("REGISTRY")).Replace(ts.ReadFile("../recipes.in"))
		ts.Check(os.WriteFile(ts.MkAbs("dabs.yaml"), []byte(filled), 0o644))
	}
	params.Cmds["repository"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Check(ts.Exec("sh", "-ec", "git init -q; echo one >a.txt; git add .; git commit -qm first"))
	}
	return params
}
