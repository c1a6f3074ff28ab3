// Package formats opens the state that each release stored.
package formats

import (
	"flag"
	"os/exec"
	"path/filepath"
	"testing"

	"paddock/test/harness"
)

var keep = flag.String("keep", "", "also save today's state as this fixture, such as testdata/v2.tar.gz")

func TestMain(m *testing.M) { harness.Main(m, "dabs", "dim", "paddock-helper") }

// inFixedHome runs a script of testdata. State holds absolute paths, so the
// script finds its folder at /mnt. Whatever it starts ends with it.
func inFixedHome(t *testing.T, script, archive string) {
	t.Helper()
	harness.NeedProgram(t, "unshare")
	harness.NeedProgram(t, "ip")
	script, _ = filepath.Abs(filepath.Join("testdata", script))
	archive, _ = filepath.Abs(archive)
	u := harness.User{TB: t, Home: "/mnt/home", Dir: t.TempDir()}
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwX", u.Dir).Run() })
	u.Run("unshare", "--user", "--map-root-user", "--mount", "--net", "--pid", "--fork", "--mount-proc",
		"sh", "-c", `mount --bind . /mnt && cd /mnt && ip link set lo up && exec sh -ex "$@"`, "sh", script, archive)
}

func TestReleasedStateOpens(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/v*.tar.gz")
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			t.Parallel()
			inFixedHome(t, "open.sh", fixture)
		})
	}
}

// Release 0.1.0 kept only a worktree's changed files in the trash, and the others
// as a spare tree. Its dabs made the fixture, by running hollow-store.sh.
func TestHollowEntriesRestore(t *testing.T) {
	t.Parallel()
	inFixedHome(t, "hollow-open.sh", "testdata/hollow.tar.gz")
}

// This keeps the script that makes the next fixture working.
func TestTodaysStateOpens(t *testing.T) {
	t.Parallel()
	archive := *keep
	if archive == "" {
		archive = filepath.Join(t.TempDir(), "state.tar.gz")
	}
	inFixedHome(t, "store.sh", archive)
	inFixedHome(t, "open.sh", archive)
}
