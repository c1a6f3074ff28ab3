// Package boxes tests the built dabs on its native driver.
package boxes

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "dabs") }

func TestScripts(t *testing.T) { testscript.Run(t, harness.DabsScripts("testdata")) }

func TestOrdinaryUser(t *testing.T) {
	harness.RerunAsOrdinaryUser(t, harness.WithRange, ".")
}

func TestOrdinaryUserWithOneID(t *testing.T) {
	harness.RerunAsOrdinaryUser(t, harness.SingleID, "TestScripts/(users|isolation|mounts|remove|copy)$")
}

// A user has a home and a project of their own.
type user struct {
	*testing.T
	home, project string
}

func newUser(t *testing.T, recipes string) user {
	dir := t.TempDir()
	u := user{t, filepath.Join(dir, "home"), filepath.Join(dir, "project")}
	u.check(harness.MakeHome(u.home))
	u.check(os.Mkdir(u.project, 0o755))
	u.write("dabs.yaml", recipes)
	t.Cleanup(func() { u.check(harness.RemoveNodes(u.home)) })
	return u
}

func (u user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) write(name, content string) {
	u.Helper()
	u.check(os.WriteFile(filepath.Join(u.project, name), []byte(content), 0o755))
}

func (u user) command(args ...string) *exec.Cmd {
	cmd := harness.Dabs(u.home, args...)
	cmd.Dir = u.project
	return cmd
}

// dabs runs a command that must succeed, and returns its stdout.
func (u user) dabs(args ...string) string {
	u.Helper()
	var stderr strings.Builder
	cmd := u.command(args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		u.Fatalf("dabs %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(stdout)
}

func (u user) awaitFile(name string) {
	u.Helper()
	if !harness.Eventually(func() bool { _, err := os.Stat(filepath.Join(u.project, name)); return err == nil }) {
		u.Fatalf("%s never appeared", name)
	}
}

func (u user) boxes() (boxes []harness.ListedNode) {
	u.Helper()
	nodes, err := harness.ListNodes(u.home)
	u.check(err)
	for _, n := range nodes {
		if n.Kind != "project" {
			boxes = append(boxes, n)
		}
	}
	return boxes
}
