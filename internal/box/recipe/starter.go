package recipe

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/place/gitrepo"
)

//go:embed starter.yaml
var starter string

// Starter returns a first recipe file for dir, with a task block for what it finds there.
func Starter(dir string) string {
	text := fillTask(starter, dir)
	if root, _ := gitrepo.Root(dir); root == dir {
		return text
	}
	return strings.Replace(text, "{worktree: .", "{copy: .", 1)
}

// WriteStarter puts the Starter in dir, unless a recipe file applies there already.
func WriteStarter(dir string) (path string, err error) {
	if path, err = new(Registry).findProjectFile(dir); err != nil {
		return "", err
	} else if path != "" {
		return "", fmt.Errorf("%s exists already: edit it, or see the starter with dabs init --print", path)
	}
	path = filepath.Join(dir, "dabs.yaml")
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(Starter(dir))
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return path, err
}
