package worktrees_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"paddock/test/harness"
)

// A failer is a test, of either kind.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A world is a home and a repository.
type world struct {
	t             failer
	home, project string
}

// newWorld makes one in an empty folder. The caller must close it.
func newWorld(t failer, dir string) world {
	w := world{t, filepath.Join(dir, "home"), filepath.Join(dir, "project")}
	w.check(harness.MakeHome(w.home))
	w.check(os.Mkdir(w.project, 0o755))
	w.sh(w.project, makeRepository)
	return w
}

func (w world) close() { w.check(harness.RemoveNodes(w.home)) }

func (w world) check(err error) {
	if w.t.Helper(); err != nil {
		w.t.Fatalf("%v", err)
	}
}

func (w world) command(dir string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+w.home, "GIT_CONFIG_NOSYSTEM=1")
	return cmd
}

func (w world) must(dir string, argv ...string) string {
	w.t.Helper()
	stdout, err := harness.Stdout(w.command(dir, argv...))
	w.check(err)
	return stdout
}

func (w world) sh(dir, text string) string {
	w.t.Helper()
	return w.must(dir, "sh", "-ec", text)
}

func (w world) dabs(args ...string) string {
	w.t.Helper()
	return w.must(w.project, append([]string{"dabs"}, args...)...)
}

// mayRefuse runs dabs, which may fail only with one of the given reasons.
func (w world) mayRefuse(reasons []string, args ...string) (succeeded bool) {
	w.t.Helper()
	output, err := w.command(w.project, append([]string{"dabs"}, args...)...).CombinedOutput()
	if err != nil && !slices.ContainsFunc(reasons, func(reason string) bool { return strings.Contains(string(output), reason) }) {
		w.t.Fatalf("dabs %q: %v\n%s", args, err, output)
	}
	return err == nil
}

func (w world) checkout(name string) string {
	return filepath.Join(w.home, ".dabs", "nodes", name, "held", "worktree")
}

func (w world) trashed() (names []string) {
	var entries []struct{ Name string }
	w.check(json.Unmarshal([]byte(w.dabs("trash", "--json")), &entries))
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}
