// Package program finds Paddock's own programs, and says where they can run.
package program

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"paddock/internal/sys/version"
)

// Helper is the program that holds the libraries which would slow the start of
// dabs and dim. It is installed in the same folder as they are.
const Helper = "paddock-helper"

// MismatchStatus is the helper's exit status when a command of another release calls it.
const MismatchStatus = 3

const reinstall = "install the programs together, with `make install` or from one package"

// ErrMismatch explains MismatchStatus.
var ErrMismatch = errors.New(Helper + " is not of release " + version.Number + ", as this command is: " + reinstall)

// FindHelper returns the helper's path. PATH is not searched, since it may lead to another release.
func FindHelper() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	path := filepath.Join(filepath.Dir(self), Helper)
	if _, err := exec.LookPath(path); err != nil {
		return "", fmt.Errorf("there is no program %s beside %s: %s", Helper, self, reinstall)
	}
	return filepath.EvalSymlinks(path)
}

// HelperCommand is the command line that has the helper at path do a job. It
// names this release, and a helper of any other exits with MismatchStatus.
func HelperCommand(path, job string) []string { return []string{path, version.Number, job} }

// CheckHelper fails unless the helper is installed, starts, and is of this release.
func CheckHelper() error {
	path, err := FindHelper()
	if err != nil {
		return err
	}
	argv := HelperCommand(path, "check")
	cmd := exec.Command(argv[0], argv[1:]...)
	err = cmd.Run()
	switch {
	case cmd.ProcessState.ExitCode() == MismatchStatus:
		return fmt.Errorf("in %s, %w", filepath.Dir(path), ErrMismatch)
	case err != nil:
		return fmt.Errorf("%s does not run (%w): %s", path, err, reinstall)
	}
	return nil
}
