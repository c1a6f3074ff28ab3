// Package ship tests what surrounds the two commands: installing, doctor, the
// interfaces for agents, completions, schemas and the generated manual.
package ship

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

// repository is the top of the checkout, seen from this package.
const repository = "../.."

func TestMain(m *testing.M) { harness.Main(m, "dabs", "dim", "paddock-helper") }

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, harness.WithController(harness.DabsScripts("testdata/scripts")))
}

func TestOrdinaryUser(t *testing.T) {
	t.Parallel()
	harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestScripts/doctor$|TestMCPDoesATask")
	harness.RerunAsOrdinaryUser(t, harness.SingleID, "TestScripts/doctor$")
}

// A user has a home, and a repository with one commit.
type user struct{ harness.User }

func newUser(t *testing.T) user {
	t.Parallel()
	u := user{harness.NewUser(t, t.TempDir())}
	u.sh("git init -q && echo hello >README && git add . && git commit -qm Start")
	return u
}

// sh runs a script that must succeed, and returns its stdout.
func (u user) sh(script string) string {
	u.Helper()
	return harness.Output(u, u.Command("sh", "-ec", script))
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%.3000s", part, text)
		}
	}
}
