// Package faults kills, starves and crowds the built commands. Its tests run one
// at a time, so every process of its own binaries is the running test's.
package faults

import (
	"flag"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"paddock/test/harness"
)

var full = flag.Bool("full", false, "run the whole campaign, as make faults does")

func TestMain(m *testing.M) { harness.Main(m, "dabs", "dim") }

func scaled(usual, campaign int) int {
	if *full {
		return campaign
	}
	return usual
}

const recipes = `recipes:
  tree: {image: shell, command: ["true"], egress: {allow: [one.test]}, sources: [{worktree: ., path: /work}]}
  quick: {image: shell, command: ["true"], sources: [{mount: ., path: /work}]}
`

// newUser starts in a repository.
func newUser(t *testing.T, root string) harness.User {
	u := harness.NewUser(t, root)
	u.Write("dabs.yaml", recipes)
	u.Run("sh", "-c", "git init -q && git add . && git commit -qm Start")
	return u
}

func processes() map[int]string {
	all := map[int]string{}
	for _, name := range []string{"dabs", "dim"} {
		program, _ := exec.LookPath(name)
		maps.Copy(all, harness.ProcessesOf(program))
	}
	return all
}

func expectNothingRunning(u harness.User) {
	u.Helper()
	u.Run("dim", "controller", "stop")
	if !harness.Eventually(func() bool { return len(processes()) == 0 }) {
		u.Fatalf("processes are left: %v", processes())
	}
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), u.Home+"/") {
		u.Fatalf("mounts are left:\n%s", mounts)
	}
}

type review struct {
	Number              int
	Branch, Head, State string
}

func reviewOf(u harness.User, branch string) review {
	for _, r := range harness.Decode[[]review](u, "dim", "review", "list", "acme", "--all") {
		if r.Branch == branch {
			return r
		}
	}
	return review{}
}
