package main

import (
	"errors"
	"os"
	"path/filepath"

	"paddock/test/harness"
)

// benchTasks times the start of a task against doing the same by hand, and a long list of them.
func benchTasks() (err error) {
	goroot, err := output("go", "env", "GOROOT")
	if err != nil {
		return err
	}
	if err := (benchTree{name: "small", source: filepath.Join(goroot, "src", "net", "http")}).enter(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, harness.RemoveNodes(os.Getenv("HOME"))) }()
	const recipes = "recipes: {job: {image: shell, command: [sh, -c], sources: [{mount: ., path: /work}]}}"
	if err := shellStep("echo '" + recipes + "' >dabs.yaml; git add dabs.yaml; git commit -qm recipes")(); err != nil {
		return err
	}
	if err := benchTaskStart(); err != nil {
		return err
	}
	return benchTaskList()
}

// benchTaskStart gives tmux a server that is already up, as it is for all but a day's first task.
func benchTaskStart() (err error) {
	socket, err := filepath.Abs("../tmux")
	if err != nil {
		return err
	}
	tmux := func(args ...string) func() error {
		return command(append([]string{"tmux", "-f", os.DevNull, "-S", socket}, args...)...)
	}
	if err := tmux("new", "-d", "-s", "first", "sleep 600")(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tmux("kill-server")()) }()
	ours := step{
		run:   command("dabs", "run", "job", "exec sleep 600", "--name", "t", "--detach"),
		after: shellStep("dabs rm t -y --purge; sync -f ."),
	}
	byHand := step{
		run: inOrder(command("git", "worktree", "add", "-q", "-b", "plain", "../plain"),
			tmux("new", "-d", "-s", "plain", "-c", "../plain", "exec sleep 600")),
		after: inOrder(tmux("kill-session", "-t", "plain"), shellStep("git worktree remove --force ../plain; git branch -qD plain; sync -f .")),
	}
	return compare("run --detach / git worktree add + tmux new -d", 21, ours, byHand, 1)
}

// benchTaskList has a third of the tasks unchanged, a third edited and a third ahead.
func benchTaskList() error {
	err := shellStep(`for i in $(seq 50); do
	dabs run job 'exec sleep 600' --name t$i --detach
	(cd "$(dabs cd t$i)"; [ $((i % 3)) = 0 ] || echo work >work)
	[ $((i % 3)) != 2 ] || dabs exec t$i 'git add work; git commit -qm work'
done; sleep 1; sync -f .; dabs tasks`)()
	if err != nil {
		return err
	}
	list := command("dabs", "tasks")
	if err := compare("tasks, of 50 / yardstick", 21, step{run: list}, yardstick(), 10); err != nil {
		return err
	}
	edit := shellStep(`for i in 1 4 7; do echo more >>"$(dabs cd t$i)/work"; done`)
	return compare("the same, after an edit in three of them", 11, step{before: edit, run: list}, yardstick(), 10)
}
