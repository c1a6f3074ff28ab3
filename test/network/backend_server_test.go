//go:build backends

package network_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/sys/userns"
	"paddock/test/harness"
	"paddock/test/servers/fixture"
)

// TestBackendServer has scripts with a server named far, whose home is $FAR.
func TestBackendServer(t *testing.T) {
	harness.NeedProgram(t, "/usr/sbin/sshd")
	params := scripts("testdata/server")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		sshd, err := fixture.StartSSHD(filepath.Join(env.WorkDir, "server"))
		if err != nil {
			return err
		}
		env.Defer(func() { sshd.Stop(); _ = userns.RemoveAll(sshd.Home) })
		env.Setenv("FAR", sshd.Home)
		env.Setenv("PATH", sshd.Bin+string(os.PathListSeparator)+env.Getenv("PATH"))
		if err := setUp(env); err != nil {
			return err
		}
		return harness.Dabs(env.Getenv("HOME"), "servers", "add", "far", fixture.Host).Run()
	}
	testscript.Run(t, params)
}
