package box_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/test/harness"
)

// A removal writes before it moves a node's files and again after. Wherever the
// disk runs out, it must either refuse with nothing moved, or succeed.
func TestARemovalOnAFullDisk(t *testing.T) {
	if !inOwnMounts(t) {
		return
	}
	const mostFreePages = 4
	outcomes := map[bool]int{}
	for free := range mostFreePages {
		t.Run(fmt.Sprint(free, " pages free"), func(t *testing.T) {
			home := t.TempDir()
			if err := syscall.Mount("tmpfs", home, "tmpfs", 0, "size=2m"); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = syscall.Unmount(home, syscall.MNT_DETACH) })
			w := newWorldAt(t, home)
			n, _ := w.boot("sh", "api")
			notes := filepath.Join(n.Path(node.Held), "notes")
			w.write(notes, "work")
			// Ending the box frees some pages, so that comes before the disk is filled.
			w.check(w.remove(n, box.Consent{Stop: true}))

			filler := filepath.Join(home, "filler")
			w.refused(os.WriteFile(filler, make([]byte, 4<<20), 0o600), "no space left")
			info, err := os.Stat(filler)
			w.check(err)
			w.check(os.Truncate(filler, info.Size()-int64(free*os.Getpagesize())))

			err = w.remove(n, box.Consent{Held: true})
			outcomes[err == nil]++
			if err != nil {
				w.refused(err, "no space left on device; dabs rm --purge does without the trash")
			} else {
				w.wantNodes()
				w.check(os.Remove(filler))
				_, err = w.Trash.Restore(t.Context(), "api")
				w.check(err)
			}
			w.wantTrash()
			w.wantFile(notes, "work")
		})
	}
	if outcomes[true] == 0 || outcomes[false] == 0 {
		t.Fatalf("%d removals succeeded and %d were refused, so the disk did not run out at every step", outcomes[true], outcomes[false])
	}
}

// inOwnMounts reports whether the test may mount filesystems. If not, it has run
// the test again in namespaces where it may.
func inOwnMounts(t *testing.T) bool {
	const mark = "PADDOCK_TEST_OWN_MOUNTS"
	if os.Getenv(mark) != "" {
		return true
	}
	var output bytes.Buffer
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), mark+"=1"), &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	harness.Need(t, cmd.Start() == nil, "user namespaces")
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	return false
}
