package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"paddock/test/servers/fixture"
)

const sshRecipes = `recipes:
  work:
    image: shell
    command: ["true"]
    sources: [{worktree: ., path: /work}]
`

// benchSSH times boxes on an sshd on loopback against plain ssh and git.
func benchSSH() error {
	top, err := os.Getwd()
	if err != nil {
		return err
	}
	sshd, err := fixture.StartSSHD(filepath.Join(top, "server"))
	if err != nil {
		return err
	}
	defer sshd.Stop()
	defer os.Setenv("PATH", os.Getenv("PATH"))
	goroot, err := output("go", "env", "GOROOT")
	err = errors.Join(err, os.Setenv("PATH", sshd.Bin+":"+os.Getenv("PATH")), command("dabs", "servers", "add", "far", fixture.Host)())
	for _, tree := range []benchTree{{"small", filepath.Join(goroot, "src", "net", "http"), 7}, {"large", filepath.Join(goroot, "src"), 1}} {
		if err == nil {
			err = errors.Join(tree.overSSH(sshd), os.Chdir(top))
		}
	}
	return err
}

func (t benchTree) overSSH(sshd *fixture.SSHD) error {
	if err := errors.Join(t.enter(), os.WriteFile("dabs.yaml", []byte(sshRecipes), 0o644)); err != nil {
		return err
	}
	defer func() { _ = command("dabs", "rm", "-y", "--force", "--purge", "--multiple", t.name+"-")() }()
	if _, err := output("dabs", "recipe", "--target", "far", "work", "--no-command", "--name", "live"); err != nil {
		return err
	}
	exec, login := step{run: command("dabs", "exec", "live", "--", "true")}, step{run: command("ssh", fixture.Host, "true")}
	if err := compare("warm exec / fresh ssh true", 11, exec, login, 0.5); err != nil {
		return err
	}
	// By hand: clone there from a repository that it already has, and run the command.
	byHand := fmt.Sprintf(`git clone -q "$PWD" %s/clone && rm -rf %[1]s/clone`, sshd.Home)
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	err = compare("boot, run, remove / ssh git clone and rm", t.rounds,
		step{run: command("dabs", "recipe", "--target", "far", "work")}, step{run: command("ssh", fixture.Host, "cd "+here+" && "+byHand)}, 1)
	if err != nil || t.name != "small" {
		return err
	}
	sshd.Set(fixture.Quality{Delay: 15 * time.Millisecond})
	defer sshd.Set(fixture.Quality{})
	return compare("the warm exec, with a round trip of 30 ms", 7, exec, login, 0.5)
}
