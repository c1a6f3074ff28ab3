//go:build backends

package engines

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/image/build"
	"paddock/internal/image/origin"
	"paddock/test/conformance"
	"paddock/test/engines/fixture"
	"paddock/test/harness"
	"paddock/test/testnet"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// TestBackendEngines starts the engines. As root it tests Docker and gVisor, and
// then runs again as an ordinary user, for rootless Podman and root's Docker.
func TestBackendEngines(t *testing.T) {
	if os.Getenv(fixture.BaseVariable) != "" {
		asOrdinaryUser(t)
		return
	}
	harness.Need(t, os.Geteuid() == 0, "root")
	for _, program := range []string{"dockerd", "docker", "docker-registry", "podman", "runsc", "busybox", "curl"} {
		harness.NeedProgram(t, program)
	}
	stop, err := fixture.StartDocker()
	t.Cleanup(stop)
	must(t, err)
	t.Cleanup(func() { expectNoContainers(t, "docker") })
	testTarget(t, "docker")
	testTarget(t, "gvisor")
	t.Run("once", func(t *testing.T) { testscript.Run(t, engineScripts("testdata/once", "docker")) })
	t.Run("dim", func(t *testing.T) { testWorkspaces(t, "runc", "gvisor") })
	t.Run("changed", keepsFilesWhenOptionsChange)
	t.Run("user", func(t *testing.T) {
		// Its own pattern follows, as in -run TestBackendEngines/user/podman/scripts/NAME.
		pattern := strings.Replace(flag.Lookup("test.run").Value.String(), "/user", "", 1)
		var output strings.Builder
		err := harness.AsOrdinaryUser(harness.WithRange, func(cmd *exec.Cmd) { cmd.Stdout, cmd.Stderr = &output, &output }, "-test.v", "-test.run="+cmp.Or(pattern, "TestBackend"))
		if err != nil || !strings.Contains(output.String(), "--- PASS: TestBackendEngines/") {
			t.Errorf("as an ordinary user: %v", err)
		}
		t.Log(&output)
	})
}

func asOrdinaryUser(t *testing.T) {
	stop, err := fixture.PreparePodman()
	t.Cleanup(stop)
	must(t, err)
	t.Cleanup(func() { expectNoContainers(t, "podman") })
	testTarget(t, "podman")
	t.Run("dim", func(t *testing.T) { testWorkspaces(t, "rootless-podman", "runc") })
	for _, target := range []string{"docker", "gvisor"} {
		params := engineScripts("", target)
		params.Files = []string{"testdata/scripts/work.txt"}
		if target == "docker" {
			params.Files = append(params.Files, "testdata/scripts/warm.txt")
		}
		t.Run(target, func(t *testing.T) { testscript.Run(t, params) })
	}
}

func testTarget(t *testing.T, target string) {
	t.Run(target, func(t *testing.T) {
		d, _ := targets.BuiltIn(target)
		base, err := origin.Parse(os.Getenv(fixture.BaseVariable))
		must(t, err)
		image, err := d.OpenImage(t.Context(), driver.ImageRequest{ImageSource: driver.ImageSource{Reference: &base}})
		must(t, err)
		t.Run("conformance", func(t *testing.T) { conformance.Run(t, d, image.Root) })
		t.Run("scripts", func(t *testing.T) { testscript.Run(t, engineScripts("testdata/scripts", target)) })
	})
}

func testWorkspaces(t *testing.T, backends ...string) {
	for _, backend := range backends {
		params := engineScripts("testdata/dim", backend)
		setup := params.Setup
		params.Setup = func(env *testscript.Env) error {
			env.Setenv("DIM_STATE_ROOT", env.WorkDir+"/state")
			env.Setenv("DIM_GITEA_PORT", "0")
			env.Defer(func() {
				cmd := exec.Command("sh", "-c", "dim workspace discard w --yes --purge; dim controller stop")
				cmd.Env = env.Vars
				_ = cmd.Run()
			})
			return setup(env)
		}
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, params)
		})
	}
}

// No engine can change a container's mounts, so the driver makes a new one.
func keepsFilesWhenOptionsChange(t *testing.T) {
	d, _ := targets.BuiltIn("runc")
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/Dockerfile", []byte("FROM "+os.Getenv(fixture.BaseVariable)+"\nVOLUME /data\n"), 0o644))
	source := driver.ImageSource{Build: &build.Request{Dockerfile: dir + "/Dockerfile", Context: dir}}
	image, err := d.OpenImage(t.Context(), driver.ImageRequest{ImageSource: source, StateDir: t.TempDir()})
	must(t, err)
	spec := driver.Spec{Ref: driver.Ref{Instance: "changed", Dir: dir + "/box"}, Image: image.Root, Persistent: true}
	for _, script := range []string{"touch /file /data/file", "ls /file /data/file /added/Dockerfile"} {
		box, err := d.Boot(t.Context(), spec)
		must(t, err)
		if status, err := driver.Run(t.Context(), box, driver.Command{Argv: []string{"sh", "-c", script}}, driver.Streams{}); status != 0 || err != nil {
			t.Errorf("%s: status %d, %v", script, status, err)
		}
		box.Close()
		spec.Mounts = []driver.Mount{{Source: dir, Target: "/added", ReadOnly: true}}
	}
	must(t, d.Remove(spec.Ref))
	if left, _ := exec.Command("sh", "-c", "docker volume ls -q; docker image ls | grep saved").Output(); len(left) > 0 {
		t.Errorf("left behind: %s", left)
	}
}

func expectNoContainers(t *testing.T, program string) {
	var left []byte
	var err error
	if !harness.Eventually(func() bool {
		left, err = exec.Command(program, "ps", "--all", "--quiet").CombinedOutput()
		return err == nil && len(left) == 0
	}) {
		t.Errorf("%s still has containers: %s (%v)", program, left, err)
	}
}

// engineScripts adds $TARGET, its program $ENGINE, the image $BASE, a condition
// named after each target, and:
//
//	stage-tools    stage the image "tools": busybox, and links that make a mount of /usr usable
//	serve NAME     answer HTTP on this machine's loopback, at the port $NAME
//	serve-api NAME KEY    answer HTTPS on the remote, with whether X-Key is KEY
func engineScripts(dir, target string) testscript.Params {
	params := harness.DabsScripts(dir)
	setup, condition := params.Setup, params.Condition
	params.Setup = func(env *testscript.Env) error {
		for _, name := range append(fixture.PodmanVariables(), "DOCKER_HOST", "SSL_CERT_FILE") {
			// Podman takes an empty variable for the name of a file.
			if value := os.Getenv(name); value != "" {
				env.Setenv(name, value)
			}
		}
		env.Setenv("DABS_TRUST", "all")
		env.Setenv("BASE", os.Getenv(fixture.BaseVariable))
		env.Setenv("TARGET", target)
		env.Setenv("ENGINE", strings.Replace(target, "gvisor", "docker", 1))
		env.Setenv("UID", fmt.Sprint(os.Geteuid()))
		return setup(env)
	}
	params.Condition = func(name string) (bool, error) {
		if _, isTarget := targets.BuiltIn(name); isTarget {
			return name == target, nil
		}
		return condition(name)
	}
	params.Cmds["stage-tools"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		root := filepath.Join(ts.Getenv("HOME"), ".dabs/images/tools/rootfs")
		ts.Check(errors.Join(harness.BusyboxRoot(root), os.Symlink("usr/lib", root+"/lib"), os.Symlink("usr/lib64", root+"/lib64")))
	}
	params.Cmds["serve-api"] = func(ts *testscript.TestScript, _ bool, args []string) {
		listener, err := testnet.Listen(":0")
		ts.Check(err)
		ts.Defer(func() { _ = listener.Close() })
		go testnet.ServeTLS(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "%d bytes, genuine: %v\n", len(r.Header.Get("X-Key")), r.Header.Get("X-Key") == args[1])
		}))
		ts.Setenv(args[0], fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	params.Cmds["serve"] = func(ts *testscript.TestScript, _ bool, args []string) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "from the host") }))
		ts.Defer(server.Close)
		ts.Setenv(args[0], server.URL[strings.LastIndex(server.URL, ":")+1:])
	}
	return params
}
