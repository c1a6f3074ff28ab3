package main

import (
	"errors"
	"os"

	"paddock/test/harness"
)

// benchCheckpoints times a checkpoint of a running task on the Go distribution against git status in
// the same tree, which has saved its index by then. Each time includes the start of dabs.
func benchCheckpoints() (err error) {
	goroot, err := output("go", "env", "GOROOT")
	if err != nil {
		return err
	}
	if err := (benchTree{name: "large", source: goroot}).enter(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, harness.RemoveNodes(os.Getenv("HOME"))) }()
	err = shellStep(`echo 'recipes: {job: {image: shell, command: [sh, -c], sources: [{mount: ., path: /work}]}}' >dabs.yaml
git add dabs.yaml; git commit -qm recipes; PADDOCK_NEXT_TREE=off dabs run job 'exec sleep 600' --name t --detach`)()
	if err != nil {
		return err
	}
	tree, err := output("dabs", "cd", "t")
	if err != nil {
		return err
	}
	if err := os.Chdir(tree); err != nil {
		return err
	}
	if err := shellStep("sleep 2; git status; dabs checkpoints t --save; sync -f .")(); err != nil {
		return err
	}
	save, status := command("dabs", "checkpoints", "t", "--save"), step{run: command("git", "--no-optional-locks", "status")}
	for _, c := range []struct{ what, change string }{
		{"checkpoint after an edit / git status", "echo more >>src/fmt/print.go"},
		{"the same, after a new file", "mktemp src/fmt/newXXXXXX"},
		{"the same, with nothing changed", "true"},
	} {
		if err := compare(c.what, 31, step{before: shellStep(c.change + "; sleep 0.02"), run: save}, status, 1); err != nil {
			return err
		}
	}
	return nil
}
