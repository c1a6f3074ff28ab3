package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"paddock/internal/place/gitrepo"
	"paddock/internal/place/nexttree"
	"paddock/test/harness"
)

// benchWarm times tasks that start with their dependencies, and cuts that find their tree prepared.
func benchWarm() (err error) {
	goroot, err := output("go", "env", "GOROOT")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, harness.RemoveNodes(os.Getenv("HOME"))) }()
	if err := enterNodeProject(goroot); err != nil {
		return err
	}
	if err := errors.Join(benchWarmStarts(), os.Chdir("..")); err != nil {
		return err
	}
	if err := (benchTree{name: "large", source: goroot}).enter(); err != nil {
		return err
	}
	return benchPreparedCut()
}

// enterNodeProject makes a small repository whose dependencies are copies of npm's own, to 10,000 files.
func enterNodeProject(goroot string) error {
	if err := (benchTree{name: "app", source: filepath.Join(goroot, "src", "net", "http")}).enter(); err != nil {
		return err
	}
	const recipes = `recipes: {job: {image: shell, command: [sh, -c], setup: cp -R /vendored node_modules,
  sources: [{mount: ., path: /work}, {mount: ~/vendored, path: /vendored, ro: true}]}}`
	err := shellStep(`mkdir ~/vendored; npm=$(dirname "$(dirname "$(realpath "$(command -v npm)")")")
for n in $(seq 100); do [ "$(find ~/vendored -type f | wc -l)" -ge 10000 ] || cp -RL "$npm" ~/vendored/package$n; done
cp -R ~/vendored node_modules; echo node_modules >.gitignore; echo '` + recipes + `' >dabs.yaml
git add .; git commit -qm recipes; dabs trust job; dabs run job true --name first; dabs rm first -y --purge`)()
	if err != nil {
		return err
	}
	files, err := output("sh", "-c", "find node_modules -type f | wc -l")
	fmt.Printf("  %s files of dependencies\n", files)
	return errors.Join(err, settle())
}

// settle waits until the next tree is ready, and nothing is left for either side to write out.
func settle() error {
	isReady := func() bool {
		ready, _ := filepath.Glob(filepath.Join(os.Getenv("HOME"), ".dabs", "next", "*", "ready"))
		return len(ready) > 0
	}
	if os.Getenv(nexttree.Variable) != "off" && !harness.Eventually(isReady) {
		return errors.New("no next tree was prepared")
	}
	return command("sync", "-f", ".")()
}

func benchWarmStarts() error {
	start := func(n string) func() error {
		return command("dabs", "run", "job", "test -d node_modules && exec sleep 600", "--name", "t"+n, "--detach")
	}
	byHand := func(n string) func() error {
		return inOrder(command("git", "worktree", "add", "-q", "--detach", "../plain"+n), command("cp", "-a", "node_modules", "../plain"+n))
	}
	removeTasks := inOrder(shellStep("dabs rm --multiple t -y --purge"), settle)
	removePlain := inOrder(shellStep("rm -rf ../plain*; git worktree prune"), settle)
	one, plain := step{run: start("1"), after: removeTasks}, step{run: byHand("1"), after: removePlain}
	return inOrder(
		func() error { return compare("run among dependencies / worktree add + cp -a", 9, one, plain, 0.25) },
		func() error {
			return compare("the same, five at once", 5, step{run: fiveOf(start), after: removeTasks}, step{run: fiveOf(byHand), after: removePlain}, 0.75)
		},
		func() error {
			ours := step{inOrder(start("1"), settle), command("dabs", "rm", "t1", "-y"), inOrder(command("dabs", "trash", "--empty"), settle)}
			return compare("rm of that task / git worktree remove", 7, ours, step{inOrder(byHand("1"), settle), command("git", "worktree", "remove", "../plain1"), settle}, 0.1)
		},
		func() error { return reportPreparing(one) },
		func() error {
			defer restoreEnv(os.Environ())
			if err := errors.Join(nexttree.Clear(treeStore()), os.Setenv(nexttree.Variable, "off")); err != nil {
				return err
			}
			return compare("run with no tree prepared", 5, one, plain, 0.75)
		},
	)()
}

func fiveOf(one func(n string) func() error) func() error {
	return func() error {
		var group errgroup.Group
		for n := range 5 {
			group.Go(one(strconv.Itoa(n)))
		}
		return group.Wait()
	}
}

func benchPreparedCut() error {
	cut, remove := command("dabs", "recipe", "wt", "--name", "w"), command("dabs", "rm", "w", "-y")
	empty := inOrder(command("dabs", "trash", "--empty"), settle)
	add, removePlain := command("git", "worktree", "add", "-q", "--detach", "../plain"), command("git", "worktree", "remove", "../plain")
	ours, plain := step{run: cut, after: inOrder(remove, empty)}, step{run: add, after: inOrder(removePlain, settle)}
	if _, err := ours.time(); err != nil {
		return err
	}
	afterCommit := ours
	afterCommit.before = shellStep("for file in src/fmt/*.go; do echo >>$file; done; git commit -qam more")
	return errors.Join(
		compare("a cut after the first / git worktree add", 7, ours, plain, 0.15),
		compare("the same, after a commit", 7, afterCommit, plain, 0.15),
		compare("rm / git worktree remove", 7, step{inOrder(cut, settle), remove, empty}, step{inOrder(add, settle), removePlain, settle}, 0.1),
		reportPreparing(ours))
}

func treeStore() gitrepo.Store { return gitrepo.Store{Dir: filepath.Join(os.Getenv("HOME"), ".dabs")} }

// reportPreparing says what a cut leaves to the background.
func reportPreparing(cut step) error {
	if err := cut.run(); err != nil {
		return err
	}
	began := time.Now()
	if err := settle(); err != nil {
		return err
	}
	fmt.Printf("  in the background, the next tree takes %s until it is on disk, and %d MB\n", millis(time.Since(began)), nexttree.Size(treeStore())/1e6)
	return cut.after()
}
