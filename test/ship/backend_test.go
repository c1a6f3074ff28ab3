//go:build backends

package ship

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"paddock/test/harness"
	"paddock/test/qemu"
)

func TestBackendOldestKernel(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"mke2fs", "newuidmap"} {
		harness.NeedProgram(t, program)
	}
	qemu.Run(t, "testdata/machine")
}

// TestBackendInstall installs in each way on a machine that forgets it
// afterwards, and has a new account do a day's main jobs there.
func TestBackendInstall(t *testing.T) {
	t.Parallel()
	harness.Need(t, os.Geteuid() == 0, "root")
	for _, program := range []string{"make", "dpkg-deb", "useradd", "ip", "man", "zsh", "fish"} {
		harness.NeedProgram(t, program)
	}
	dir, err := os.MkdirTemp("", "paddock-install-") // unlike t.TempDir, open to the new account
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	source, _ := filepath.Abs(repository)
	harness.Output(t, exec.Command("sh", "testdata/install/build.sh", source, dir))
	for _, way := range []string{"deb", "clone"} {
		t.Run(way, func(t *testing.T) {
			contains(t, harness.Output(t, exec.Command("unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc",
				"sh", "testdata/install/machine.sh", way, dir)), "all done")
		})
	}
}
