package box_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/sys/userns"
	"paddock/test/faketarget"
)

func TestMain(m *testing.M) {
	userns.Become(box.Roles()...)
	os.Exit(m.Run())
}

// A world is an engine on a fake target, with a home and a project of its own.
type world struct {
	*box.Engine
	t       *testing.T
	target  *faketarget.Target
	project string
}

func newWorld(t *testing.T) world {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return newWorldAt(t, home)
}

func newWorldAt(t *testing.T, home string) world {
	t.Setenv("HOME", home)
	w := world{t: t, target: &faketarget.Target{}, project: filepath.Join(home, "project")}
	w.write(filepath.Join(w.project, "file"), "first")
	t.Chdir(w.project)
	w.Engine = w.engine(box.Config{})
	return w
}

func (w world) engine(config box.Config) *box.Engine {
	config.Targets = w.target
	engine, err := box.New(config)
	w.check(err)
	return engine
}

func (w world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w world) refused(err error, message string) {
	w.t.Helper()
	if err == nil || !strings.Contains(err.Error(), message) {
		w.t.Fatalf("got the error %v, want one with %q", err, message)
	}
}

func (w world) write(path, text string) {
	w.t.Helper()
	w.check(os.MkdirAll(filepath.Dir(path), 0o700))
	w.check(os.WriteFile(path, []byte(text), 0o600))
}

func (w world) wantFile(path, want string) {
	w.t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		w.t.Fatalf("%s has %q (%v), want %q", path, got, err, want)
	}
}

// commit makes the project a repository with one commit.
func (w world) commit() {
	w.t.Helper()
	w.git("init", "-q", "-b", "main")
	w.git("add", ".")
	w.git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-qm", "first")
}

func (w world) git(args ...string) string {
	w.t.Helper()
	output, err := exec.Command("git", args...).CombinedOutput()
	if err != nil {
		w.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return string(output)
}

func (w world) plan(name string, options plan.Options) *plan.Plan {
	w.t.Helper()
	registry, err := w.Planner.Recipes()
	w.check(err)
	entry, err := registry.Find(name)
	w.check(err)
	p, err := w.Planner.Plan(entry, options)
	w.check(err)
	return p
}

func (w world) tryBoot(p *plan.Plan) error {
	booted, err := w.Launcher.Boot(w.t.Context(), p)
	if err == nil {
		_, err = booted.Finish()
	}
	return err
}

// boot leaves an idle box of a recipe running, and returns it with its parent.
func (w world) boot(recipe, name string) (n, parent node.Node) {
	w.t.Helper()
	w.check(w.tryBoot(w.plan(recipe, plan.Options{Mode: plan.Idle, Name: name})))
	n = w.node(name)
	return n, w.node(n.Parent)
}

func (w world) node(id string) node.Node {
	w.t.Helper()
	n, err := w.Nodes.Get(id)
	w.check(err)
	return n
}

func (w world) remove(n node.Node, consent box.Consent) error {
	trees, err := w.Inventory.Subtrees(n)
	w.check(err)
	return w.Remover.Remove(trees, consent, func(box.Removal) {})
}

// wantNodes compares the nodes other than projects with the given IDs.
func (w world) wantNodes(want ...string) {
	w.t.Helper()
	nodes, err := w.Nodes.List()
	w.check(err)
	var got []string
	for _, n := range nodes {
		if n.Kind != node.Project {
			got = append(got, n.ID)
		}
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the nodes are %q, want %q", got, want)
	}
}

func (w world) wantTrash(want ...string) {
	w.t.Helper()
	entries, err := w.Trash.List()
	w.check(err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name)
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the trash has %q, want %q", got, want)
	}
}

func (w world) wantRunning(want int) {
	w.t.Helper()
	if got := w.target.Running(); got != want {
		w.t.Fatalf("%d boxes run, want %d", got, want)
	}
}

// state describes every file of the engine's state.
func (w world) state() string {
	var text strings.Builder
	w.check(filepath.Walk(w.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			fmt.Fprintln(&text, path, info.Size(), info.ModTime())
		}
		return err
	}))
	return text.String()
}
