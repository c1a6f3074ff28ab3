package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"paddock/test/harness"
)

const diskVariable = "PADDOCK_TEST_DISK"

// onSmallDisk runs the test again where it may mount one, and returns its path there.
func onSmallDisk(t *testing.T) (path string, inside bool) {
	if path = os.Getenv(diskVariable); path != "" {
		if err := unix.Mount("tmpfs", path, "tmpfs", 0, "size=24m"); err != nil {
			t.Fatal(err)
		}
		return path, true
	}
	again := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$", fmt.Sprint("-full=", *full))
	again.Env = append(os.Environ(), diskVariable+"="+t.TempDir())
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if output, err := again.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return "", false
}

// Each command meets the end of the disk at another point. It either succeeds
// or says why not, and then succeeds once there is room.
func TestFullDisk(t *testing.T) {
	disk, inside := onSmallDisk(t)
	if !inside {
		return
	}
	u := newUser(t, disk)
	u.Run("dim", "project", "create", "acme", "--root", "app", "--url", u.Dir, "--protect", "main")
	url := u.Run("dim", "repo", "url", "acme", "app")
	const page = 4096
	for round := range scaled(2, 24) {
		squeezed := func(argv ...string) {
			t.Helper()
			var free unix.Statfs_t
			filler, err := os.Create(filepath.Join(disk, "filler"))
			u.Check(errors.Join(err, unix.Statfs(disk, &free)))
			u.Check(errors.Join(unix.Fallocate(int(filler.Fd()), 0, 0, int64(int(free.Bavail)-round*round/4-round)*page), filler.Close()))
			_, err = u.Try(argv...)
			u.Check(os.Remove(filler.Name()))
			t.Logf("round %d, %v: %v", round, argv, err)
			if err == nil {
				return
			}
			if said := strings.ToLower(err.Error()); !strings.Contains(said, "space") && !strings.Contains(said, "disk") {
				t.Errorf("round %d: the cause is not named: %v", round, err)
			}
			u.Run(argv...)
		}
		name, before := fmt.Sprint("n", round), u.Run("git", "rev-parse", "main")
		squeezed("dabs", "recipe", "tree", "--no-command", "--name", name)
		if changed := u.Run("dabs", "exec", name, "git status --porcelain"); changed != "" {
			t.Fatalf("round %d: a new worktree has changes: %s", round, changed)
		}
		u.Run("dabs", "exec", name, commitScript(name)+" && echo more >loose-"+name)
		place := harness.Decode[struct{ Parent string }](u, "dabs", "info", name).Parent
		squeezed("dabs", "rm", "-y", "--force", place)
		squeezed("dabs", "restore", place)
		squeezed("dabs", "land", place, "--yes")
		if landed := u.Run("git", "diff", "--name-status", before) + u.Run("git", "status", "--porcelain"); landed != "A\tloose-"+name+"\nA\t"+name {
			t.Fatalf("round %d landed:\n%s", round, landed)
		}
		u.Run("dabs", "rm", "-y", "--force", "--purge", place)

		squeezed("dim", "x", "git", "push", url, "main:refs/heads/"+name)
		squeezed("dim", "review", "create", "acme", "app", name)
		number := fmt.Sprint(reviewOf(u, name).Number)
		squeezed("dim", "review", "approve", "acme", number, "--commit", u.Run("git", "rev-parse", "main"))
		squeezed("dim", "review", "merge", "acme", number)
		squeezed("dim", "workspace", "create", "acme", name)
		u.Run("dim", "exec", name, "--", "sh", "-c", "test -f loose-"+name+" && echo kept >unpushed")
		squeezed("dim", "workspace", "discard", name, "--yes")
		squeezed("dim", "workspace", "restore", name)
		_, _ = u.Try("dim", "workspace", "start", name)
		u.Run("dim", "exec", name, "--", "grep", "kept", "unpushed")
		u.Run("dim", "workspace", "discard", name, "--yes", "--purge")
	}
	expectNothingRunning(u)
}
