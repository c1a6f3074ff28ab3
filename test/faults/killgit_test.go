package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"paddock/test/harness"
)

// dyingGit stands in for Git, and is killed at one of its calls.
const dyingGit = `#!/bin/sh
n=1
until mkdir "$CALLS/$n" 2>/dev/null; do n=$((n + 1)); done
[ "$n" != "$FATAL_CALL" ] || kill -9 $$
exec "$REAL_GIT" "$@"
`

// A Git that is killed, as for lack of memory, has given no answer. Each call of each command has its turn.
func TestKillsOfGit(t *testing.T) {
	k := newKiller(t)
	k.Write("dabs.yaml", recipes+"  place: {sources: [{worktree: .}]}\n")
	k.Run("git", "commit", "-qam", "Add a recipe")
	bin, realGit := t.TempDir(), harness.NeedProgram(t, "git")
	k.Check(os.WriteFile(filepath.Join(bin, "git"), []byte(dyingGit), 0o755))
	for call, reached := 1, true; reached && call <= scaled(5, 200); call++ {
		reached = false
		succeeds := func(argv ...string) bool {
			calls, fatal := t.TempDir(), strconv.Itoa(call)
			cmd := k.Command(argv...)
			cmd.Env = append(cmd.Env, "PATH="+bin+":"+os.Getenv("PATH"), "CALLS="+calls, "FATAL_CALL="+fatal, "REAL_GIT="+realGit)
			said, err := cmd.CombinedOutput()
			k.story = append(k.story, fmt.Sprintf("with call %d of Git killed, %v said %q", call, argv, said))
			if _, missing := os.Stat(filepath.Join(calls, fatal)); missing == nil {
				reached = true
			}
			return err == nil
		}
		place := fmt.Sprint("place", call)
		if !succeeds("dabs", "recipe", "place", "--name", place) {
			k.Run("dabs", "recipe", "place", "--name", place)
		}
		k.Run("sh", "-ec", `cd "$(dabs cd `+place+`)"; `+commitScript(place))
		if succeeds("dabs", "rm", "-y", place) {
			t.Fatalf("%s was removed with its work", place)
		}
		if !succeeds("dabs", "rm", "-y", "--force", place) && k.hasNode(place) {
			k.Run("dabs", "rm", "-y", "--force", place)
		}
		if !succeeds("dabs", "restore", place) {
			k.Run("dabs", "restore", place)
		}
		if !succeeds("dabs", "land", place, "--yes") && !k.inMain(place) {
			k.Run("dabs", "land", place, "--yes")
		}
		k.Run("dabs", "rm", "-y", place)
		if left := k.Run("git", "for-each-ref", "refs/heads/dabs") + k.Run("git", "status", "--porcelain"); left != "" || !k.inMain(place) {
			t.Fatalf("the work of %s has not landed cleanly: %s", place, left)
		}
	}
}
