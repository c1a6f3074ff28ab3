package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/place/gitrepo"
	"paddock/internal/place/nexttree"
	"paddock/internal/sys/userns"
)

// DabsScripts is Scripts for dabs. Each script starts in $WORK/project, and has
// its boxes removed when it ends.
func DabsScripts(dir string) testscript.Params {
	params := Scripts(dir)
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Cd = filepath.Join(env.WorkDir, "project")
		env.Defer(func() {
			if err := RemoveNodes(filepath.Join(env.WorkDir, "home")); err != nil {
				env.T().Fatal(err)
			}
		})
		return errors.Join(setUp(env), os.MkdirAll(env.Cd, 0o755))
	}
	return params
}

// Dabs prepares the built dabs with the given home.
func Dabs(home string, args ...string) *exec.Cmd {
	cmd := exec.Command("dabs", args...)
	cmd.Env = append(os.Environ(), "HOME="+home)
	return cmd
}

// A ListedNode is a row of dabs ls --json.
type ListedNode struct{ ID, Kind, Parent, State string }

// ListNodes returns every node of a home, parents first.
func ListNodes(home string) ([]ListedNode, error) {
	var nodes []ListedNode
	listing, err := Dabs(home, "ls", "--all", "--json").Output()
	if err != nil {
		return nil, fmt.Errorf("dabs ls: %w", err)
	}
	return nodes, json.Unmarshal(listing, &nodes)
}

// RemoveNodes stops a home's boxes and deletes its state.
func RemoveNodes(home string) error {
	if _, err := os.Lstat(filepath.Join(home, ".dabs", "nodes")); errors.Is(err, fs.ErrNotExist) {
		return userns.RemoveAll(filepath.Join(home, ".dabs")) // dabs may not even be built
	}
	nodes, err := ListNodes(home)
	err = errors.Join(err, nexttree.Clear(gitrepo.Store{Dir: filepath.Join(home, ".dabs")}))
	for _, n := range nodes {
		if n.State == "live" {
			if output, failure := Dabs(home, "rm", "--keep", n.ID).CombinedOutput(); failure != nil {
				err = errors.Join(err, fmt.Errorf("stop %s: %s", n.ID, output))
			}
		}
	}
	return errors.Join(err, userns.RemoveAll(filepath.Join(home, ".dabs")))
}

// BusyboxRoot makes a root filesystem from the static busybox on PATH, with the
// users root, app (1000) and nobody.
func BusyboxRoot(dir string) error {
	path, err := exec.LookPath("busybox")
	if err != nil {
		return err
	}
	program, readErr := os.ReadFile(path)
	applets, listErr := exec.Command(path, "--list").Output()
	err = errors.Join(readErr, listErr,
		os.MkdirAll(dir+"/bin", 0o755), os.MkdirAll(dir+"/etc", 0o755), os.WriteFile(dir+"/bin/busybox", program, 0o755),
		os.WriteFile(dir+"/etc/passwd", []byte("root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n"), 0o644),
		os.WriteFile(dir+"/etc/group", []byte("root:x:0:\napp:x:1000:\nnogroup:x:65534:\n"), 0o644))
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			err = errors.Join(err, os.Symlink("busybox", dir+"/bin/"+applet))
		}
	}
	return err
}
