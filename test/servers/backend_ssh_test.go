//go:build backends

package servers_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/sys/userns"
	"paddock/test/conformance"
	"paddock/test/harness"
	"paddock/test/servers/fixture"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startSSHD puts the server's ssh on the test's PATH.
func startSSHD(t *testing.T) *fixture.SSHD {
	harness.NeedProgram(t, "/usr/sbin/sshd")
	dir := t.TempDir()
	sshd, err := fixture.StartSSHD(dir)
	must(t, err)
	t.Cleanup(func() { sshd.Stop(); _ = userns.RemoveAll(dir) })
	t.Setenv("PATH", sshd.Bin+":"+os.Getenv("PATH"))
	return sshd
}

func targetAt(t *testing.T, server targets.Server) targets.Remote {
	registry := targets.New(t.TempDir(), func(message string) { t.Log(message) })
	server.Name = "far"
	must(t, registry.Servers.Add(server))
	target, err := registry.ForNewBox(server.Name)
	must(t, err)
	far := target.(targets.Remote)
	far.Program = harness.NeedProgram(t, "dabs")
	return far
}

func TestBackendSSHConformance(t *testing.T) {
	startSSHD(t)
	root := filepath.Join(t.TempDir(), "root")
	must(t, harness.BusyboxRoot(root))
	conformance.Run(t, targetAt(t, targets.Server{Via: "ssh", Host: fixture.Host}), driver.Image{Layers: []string{root}})
}

// farScripts run with a server named far, and may use:
//
//	fetch ADDRESS     print what a web server on loopback answers
func farScripts(dir string, add ...string) testscript.Params {
	params := scripts(dir)
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setUp(env); err != nil {
			return err
		}
		return harness.Dabs(env.Getenv("HOME"), append([]string{"servers", "add", "far"}, add...)...).Run()
	}
	params.Cmds["fetch"] = func(ts *testscript.TestScript, negate bool, args []string) {
		answer, err := http.Get("http://" + args[0])
		if (err != nil) != negate {
			ts.Fatalf("unexpected result: %v", err)
		}
		if err != nil {
			fmt.Fprintln(ts.Stderr(), err)
			return
		}
		defer answer.Body.Close()
		_, _ = io.Copy(ts.Stdout(), answer.Body)
	}
	return params
}

// sshScripts gives each script a server of its own, whose home is $FAR, and:
//
//	link up|down|silent|BYTES     set the connection; with BYTES, it is cut after so many
func sshScripts(dir string) testscript.Params {
	type key struct{}
	params := farScripts(dir, fixture.Host)
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		sshd, err := fixture.StartSSHD(filepath.Join(env.WorkDir, "server"))
		if err != nil {
			return err
		}
		env.Defer(func() { sshd.Stop(); _ = userns.RemoveAll(sshd.Home) })
		env.Values[key{}] = sshd
		env.Setenv("FAR", sshd.Home)
		env.Setenv("IMAGE", "shell")
		env.Setenv("PATH", sshd.Bin+":"+env.Getenv("PATH"))
		err = setUp(env)
		env.Defer(func() { sshd.Set(fixture.Quality{}); removeBoxes(env) })
		return err
	}
	params.Cmds["link"] = func(ts *testscript.TestScript, _ bool, args []string) {
		budget, _ := strconv.Atoi(args[0])
		ts.Value(key{}).(*fixture.SSHD).Set(fixture.Quality{Down: args[0] == "down", Silent: args[0] == "silent", Budget: budget})
	}
	return params
}

// removeBoxes does so with the script's own PATH, which alone reaches its server.
func removeBoxes(env *testscript.Env) {
	cmd := harness.Dabs(env.Getenv("HOME"), "rm", "--yes", "--force", "--purge", "--multiple", "project-")
	cmd.Env = env.Vars
	_ = cmd.Run() // there may be none
}

func TestBackendSSHScripts(t *testing.T) {
	harness.NeedProgram(t, "/usr/sbin/sshd")
	for _, dir := range []string{"anywhere", "ssh"} {
		testscript.Run(t, sshScripts(dir))
	}
}

func TestBackendSSHOrdinaryUser(t *testing.T) {
	harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestBackendSSH(Conformance|Scripts)/^([A-Z].*|land|images|warm)$")
}
