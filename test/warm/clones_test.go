//go:build backends

package warm_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

// The scripts run with their projects and homes on each filesystem that can clone files.
func TestBackendClones(t *testing.T) {
	harness.Need(t, os.Geteuid() == 0, "root, to mount a filesystem")
	for _, kind := range []string{"xfs", "btrfs"} {
		t.Run(kind, func(t *testing.T) {
			params := scripts()
			params.WorkdirRoot = mountNew(t, kind)
			params.Dir, params.Files = "", []string{"testdata/clones/shared.txtar", "testdata/private.txtar", "testdata/next.txtar"}
			testscript.Run(t, params)
		})
	}
}

func mountNew(t *testing.T, kind string) string {
	top, err := os.MkdirTemp("", "paddock-"+kind+"-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(top) })
	const mount = `chmod 755 .; truncate -s 2G disk; "$1" -q disk; mkdir files; mount -o loop disk files`
	cmd := exec.Command("sh", "-ec", mount, "mount", harness.NeedProgram(t, "mkfs."+kind))
	cmd.Dir = top
	harness.Output(t, cmd)
	dir := filepath.Join(top, "files")
	t.Cleanup(func() { harness.Output(t, exec.Command("umount", "--lazy", dir)) })
	return dir
}
