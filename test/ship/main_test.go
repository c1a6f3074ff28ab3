// Package ship tests what surrounds the two commands: installing, doctor, the
// interfaces for agents, completions, schemas and the generated manual.
package ship

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

// repository is the top of the checkout, seen from this package.
const repository = "../.."

func TestMain(m *testing.M) { harness.Main(m, "dabs", "dim") }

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
type user struct {
	*testing.T
	home, project string
}

func newUser(t *testing.T) user {
	t.Parallel()
	dir := t.TempDir()
	u := user{t, filepath.Join(dir, "home"), filepath.Join(dir, "project")}
	u.check(harness.MakeHome(u.home))
	u.check(os.Mkdir(u.project, 0o755))
	t.Cleanup(func() { u.check(harness.RemoveNodes(u.home)) })
	u.sh("git init -q && echo hello >README && git add . && git commit -qm Start")
	return u
}

func (u user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = u.project, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + u.home, "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}

// sh runs a script that must succeed, and returns its stdout.
func (u user) sh(script string) string {
	u.Helper()
	return output(u.T, u.command("sh", "-ec", script))
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, part := range wanted {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%.3000s", part, text)
		}
	}
}
