package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"paddock/internal/place/nexttree"
)

// benchWorktrees times places against plain Git and cp, on the Go distribution
// and on one of its packages.
func benchWorktrees() error {
	goroot, err := output("go", "env", "GOROOT")
	if err != nil {
		return err
	}
	// These are first cuts. The suite warm has the later ones.
	if err := os.Setenv(nexttree.Variable, "off"); err != nil {
		return err
	}
	top, err := os.Getwd()
	for _, tree := range []benchTree{{"small", filepath.Join(goroot, "src", "net", "http"), 21}, {"large", goroot, 5}} {
		if err == nil {
			err = errors.Join(tree.run(), os.Chdir(top))
		}
	}
	return err
}

// A benchTree is a repository that is made from a folder.
type benchTree struct {
	name, source string
	rounds       int
}

func shellStep(text string) func() error { return command("sh", "-ec", text) }

// enter makes the repository and changes to it.
func (t benchTree) enter() error {
	err := shellStep(fmt.Sprintf(`cp -RL %q %s; chmod -R u+w %[2]s; cd %[2]s; git init -q; git add -Af; git -c gc.auto=0 commit -qm all; git gc -q; git status`,
		t.source, t.name))()
	if err := errors.Join(err, os.Chdir(t.name)); err != nil {
		return err
	}
	files, err := output("sh", "-c", "git ls-files | wc -l")
	fmt.Printf("  %s files\n", files)
	return err
}

func (t benchTree) run() error {
	if err := t.enter(); err != nil {
		return err
	}
	// Nothing is left for a later step to write out, by either side.
	then := func(text string) func() error { return shellStep(text + "; sync -f .") }
	const (
		cut, remove      = "dabs recipe wt --name w", "dabs rm w -y"
		add, removePlain = "git worktree add -q -b plain ../plain", "git worktree remove --force ../plain; git branch -qD plain"
		empty            = "dabs trash --empty"
	)
	cutting, removing := command("dabs", "recipe", "wt", "--name", "w"), command("dabs", "rm", "w", "-y")
	plainCut := step{run: command("git", "worktree", "add", "-q", "-b", "plain", "../plain"), after: then(removePlain)}
	plainRemoval := step{then(add), command("git", "worktree", "remove", "../plain"), shellStep("git branch -qD plain")}
	for _, c := range []struct {
		what       string
		ours, peer step
		atMost     float64
	}{
		{"cut / git worktree add", step{nil, cutting, then(remove + "; " + empty)}, plainCut, 0.75},
		{"rm / git worktree remove", step{then(cut), removing, then(empty)}, plainRemoval, 0.5},
		{"copy / cp -a", step{nil, command("dabs", "recipe", "scratch", "--name", "c"), then("dabs rm c -y --purge")},
			step{nil, command("cp", "-a", ".", "../copy"), then("rm -rf ../copy")}, 0.75},
	} {
		if err := compare(c.what, t.rounds, c.ours, c.peer, c.atMost); err != nil {
			return err
		}
	}
	return errors.Join(t.boots(), t.listing())
}

// boots shows what a private Git directory adds to a boot and an exec.
func (t benchTree) boots() error {
	if err := command("dabs", "recipe", "sh", "--no-command", "--name", "live")(); err != nil {
		return err
	}
	return errors.Join(
		compare("boot in the repository / yardstick", 25, step{run: command("dabs", "recipe", "--yes", "sh", "-c", "true")}, yardstick(), 4),
		compare("exec in the repository / yardstick", 25, step{run: command("dabs", "exec", "live", "--", "true")}, yardstick(), 1.75),
		command("dabs", "rm", "live", "-y")())
}

// listing has a third of the worktrees clean, a third edited and a third ahead.
// Plain git has saved its indexes by the time that it is timed.
func (t benchTree) listing() error {
	err := shellStep(`for i in $(seq 30); do
	dabs recipe wt --name w$i
	(cd "$(dabs cd w$i)"; [ $((i % 3)) = 0 ] || echo work >work; [ $((i % 3)) != 2 ] || { git add work; git commit -qm work; })
done; sleep 1; sync -f .`)()
	inTurn := step{run: shellStep(`for tree in "$HOME"/.dabs/nodes/w*/held/worktree; do git -C "$tree" status; done`)}
	ls := command("dabs", "ls")
	if err := errors.Join(err, inTurn.run(), ls()); err != nil {
		return err
	}
	return errors.Join(
		compare("ls of 30 worktrees / git status in each", t.rounds, step{run: ls}, inTurn, 0.5),
		compare("the same, after an edit in three of them", t.rounds,
			step{shellStep(`for i in 1 4 7; do echo more >>"$(dabs cd w$i)/work"; done`), ls, nil}, inTurn, 0.5),
		command("dabs", "rm", "--clean-worktrees", "--force", "--purge")())
}
