package main

import (
	"errors"
	"os"

	"paddock/test/harness"
)

// benchChecks times what a check adds to its command, and a large landing.
func benchChecks() (err error) {
	goroot, err := output("go", "env", "GOROOT")
	if err != nil {
		return err
	}
	home := os.Getenv("HOME")
	defer func() { err = errors.Join(err, harness.RemoveNodes(home)) }()
	if err := (benchTree{name: "large", source: goroot}).enter(); err != nil {
		return err
	}
	if err := benchLargeLanding(); err != nil {
		return err
	}
	const recipes = "{task: {check: [\"true\"], setup: false}, recipes: {job: {image: shell, command: [sh, -c], sources: [{worktree: ., path: /work}]}}}"
	err = shellStep("echo '" + recipes + "' >dabs.yaml; git add dabs.yaml; git commit -qm checks; dabs run job 'exec sleep 600' --name t --detach")()
	if err != nil {
		return err
	}
	idle := func() error {
		harness.Eventually(func() bool { return !harness.IsKeepingUp(home) })
		return settle()
	}
	edit := shellStep(`echo >>"$(dabs cd t)/src/fmt/print.go"`)
	taken, err := medians(7, step{before: inOrder(edit, idle), run: command("dabs", "check", "t")})
	if err == nil {
		report("a check that does nothing, after an edit", millis(taken[0]), "at most 150 ms", taken[0].Milliseconds() <= 150)
	}
	return err
}

func benchLargeLanding() error {
	edit := func(tree string) func() error {
		return inOrder(shellStep(`cd "`+tree+`"; git ls-files 'src/*.go' | head -5000 | while read -r file; do echo "// $$" >>"$file"; done`), settle)
	}
	ours := step{
		before: inOrder(command("dabs", "recipe", "wt", "--name", "w"), edit("$(dabs cd w)")),
		run:    command("dabs", "land", "w", "--yes"),
		after:  command("dabs", "rm", "w", "-y", "--purge"),
	}
	plain := step{
		before: inOrder(command("git", "worktree", "add", "-q", "-b", "plain", "../plain"), edit("../plain")),
		run:    shellStep("git -C ../plain add -A; git -C ../plain -c gc.auto=0 commit -qm work; git -c gc.auto=0 merge -q plain"),
		after:  shellStep("git worktree remove ../plain; git branch -qd plain"),
	}
	return compare("land of 5,000 files / git add, commit and merge", 3, ours, plain, 1.5)
}
