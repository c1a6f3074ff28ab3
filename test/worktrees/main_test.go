package worktrees_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/sys/userns"
	"paddock/test/harness"
)

func TestMain(m *testing.M) {
	userns.Become()
	harness.Main(m, "dabs")
}

func TestScripts(t *testing.T) { testscript.Run(t, scripts()) }

func TestOrdinaryUser(t *testing.T) { harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestScripts") }

const (
	makeRepository = `git init -q; mkdir -p src; echo one >a.txt; echo two >src/b.txt; printf '.env\nbuild/\n' >.gitignore
git add .; git commit -qm first`
	printFingerprint = `git for-each-ref | grep -v refs/heads/dabs/ || :; git stash list
cd "$(git rev-parse --git-common-dir)"; cat HEAD config; find hooks info -type f ! -name refs | sort | xargs cksum`
	// arm leaves every trap that a repository can hold. Each makes $WORK/ran.
	arm = `dir=$(git rev-parse --absolute-git-dir); mkdir -p $dir/hooks $dir/info
printf '#!/bin/sh\ntouch %s/ran 2>/dev/null; exit 0\n' "$WORK" >$dir/hooks/pre-commit; chmod +x $dir/hooks/pre-commit
for hook in post-commit post-merge post-checkout post-index-change reference-transaction; do cp $dir/hooks/pre-commit $dir/hooks/$hook; done
git config core.fsmonitor "touch $WORK/ran 2>/dev/null; false"
git config filter.trap.clean "touch $WORK/ran 2>/dev/null; cat"
echo '* filter=trap' >$dir/info/attributes`
)

// scripts adds $NODES, $ARM (shell text that plants hooks and config), and:
//
//	repository         commit the current folder, with a.txt, src/b.txt and .gitignore
//	in BOX TEXT        run shell text in a box, which has $WORK and $ARM
//	remember           note the repository's refs (but for dabs/*), config and hooks
//	unchanged          check that they are as noted, and that no trap has run
func scripts() testscript.Params {
	params := harness.DabsScripts("testdata/scripts")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("NODES", filepath.Join(env.WorkDir, "home", ".dabs", "nodes"))
		env.Setenv("ARM", arm)
		return setUp(env)
	}
	params.Cmds["in"] = func(ts *testscript.TestScript, negate bool, args []string) {
		harness.Exec(ts, negate, "dabs", "exec", "-e", "WORK", "-e", "ARM", args[0], "--", "sh", "-ec", strings.Join(args[1:], " "))
	}
	params.Cmds["repository"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		harness.Exec(ts, false, "sh", "-ec", makeRepository)
	}
	params.Cmds["remember"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		harness.Exec(ts, false, "sh", "-ec", printFingerprint)
		ts.Setenv("REMEMBERED", ts.ReadFile("stdout"))
	}
	params.Cmds["unchanged"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		if harness.Exec(ts, false, "sh", "-ec", printFingerprint); ts.ReadFile("stdout") != ts.Getenv("REMEMBERED") {
			ts.Fatalf("the repository was:\n%s", ts.Getenv("REMEMBERED"))
		}
		if _, err := os.Lstat(filepath.Join(ts.Getenv("WORK"), "ran")); !errors.Is(err, os.ErrNotExist) {
			ts.Fatalf("something that a box planted has run")
		}
	}
	return params
}
