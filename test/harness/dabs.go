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
	for _, n := range nodes {
		if n.State == "live" {
			if output, failure := Dabs(home, "rm", "--keep", n.ID).CombinedOutput(); failure != nil {
				err = errors.Join(err, fmt.Errorf("stop %s: %s", n.ID, output))
			}
		}
	}
	err = errors.Join(err, endUpkeep(home), nexttree.Clear(gitrepo.Store{Dir: filepath.Join(home, ".dabs")}))
	return errors.Join(err, userns.RemoveAll(filepath.Join(home, ".dabs")))
}

// endUpkeep has a home's background processes end, as they would write to it while it is deleted.
func endUpkeep(home string) error {
	ended := Eventually(func() bool {
		for _, pattern := range []string{"task/upkeep-*", "notify-*.json"} {
			claims, _ := filepath.Glob(filepath.Join(home, ".dabs", "nodes", "*", pattern))
			for _, claim := range claims {
				_ = os.Remove(claim)
			}
		}
		return !IsKeepingUp(home)
	})
	if !ended {
		return fmt.Errorf("the upkeep of a task in %s does not end", home)
	}
	return nil
}

// IsKeepingUp reports whether a process is saving or checking a task of a home, or clearing up after that.
func IsKeepingUp(home string) bool {
	for pid, line := range Processes() {
		if !strings.HasPrefix(line, "paddock-upkeep") && !strings.HasPrefix(line, "paddock-clear-checks") {
			continue
		}
		if env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); strings.Contains("\x00"+string(env), "\x00HOME="+home+"\x00") {
			return true
		}
	}
	return false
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
