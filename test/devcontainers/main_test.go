// Package devcontainers tests dev containers through dabs, with a registry on loopback.
package devcontainers

import (
	"bytes"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
	"paddock/test/images/fixture"
)

func TestMain(m *testing.M) { harness.Main(m, "dabs") }

func TestOrdinaryUser(t *testing.T) { harness.RerunAsOrdinaryUser(t, harness.WithRange, "TestScripts") }

// Each script has @REGISTRY@ filled into its files, and set as a variable. Beside harness.TaskScripts there is:
//
//	publish FOLDER NAME   put a Feature into the registry
func TestScripts(t *testing.T) {
	busybox := fixture.Busybox(harness.NeedProgram(t, "busybox"))
	params := harness.TaskScripts("testdata")
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		if err := setUp(env); err != nil {
			return err
		}
		return serve(env, busybox)
	}
	params.Cmds["publish"] = publish
	testscript.Run(t, params)
}

func images(busybox v1.Layer) map[string]v1.Image {
	path := []string{"PATH=/bin"}
	const label = `[{"id": "early", "postCreateCommand": "echo label >>/tmp/order"}, {"remoteUser": "app", "containerEnv": {"FROM": "label", "OURS": "${localEnv:PRIVATE:unset}"}}]`
	// Like a database, the server takes over its data as root, and then changes its user.
	server := fixture.Layer(fixture.Dir("data", 0o755, 0), fixture.Text("start", `chown app /data; echo started >>/data/starts; sleep 0.3
		exec su app -c 'echo $(id -un) $WHO >/data/who; exec httpd -f -p 5432 -h /data'`))
	return map[string]v1.Image{
		"base":     fixture.Image(v1.Config{Env: path, Cmd: []string{"sh"}}, busybox),
		"labelled": fixture.Image(v1.Config{Env: path, Labels: map[string]string{"devcontainer.metadata": label}}, busybox),
		"server":   fixture.Image(v1.Config{Env: path, Entrypoint: []string{"sh"}, Cmd: []string{"/start"}, ExposedPorts: map[string]struct{}{"5432/tcp": {}}}, busybox, server),
	}
}

func serve(env *testscript.Env, busybox v1.Layer) error {
	store := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	env.Defer(store.Close)
	host := store.Listener.Addr().String()
	for name, image := range images(busybox) {
		if err := fixture.Push(host+"/"+name+":1", image); err != nil {
			return err
		}
	}
	env.Setenv("REGISTRY", host)
	// Should a name ever be taken for a public one, the request still ends here.
	env.Setenv("HTTPS_PROXY", store.URL)
	return filepath.WalkDir(env.WorkDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return os.WriteFile(path, []byte(strings.ReplaceAll(string(fixture.Must(os.ReadFile(path))), "@REGISTRY@", host)), 0o644)
	})
}

func publish(ts *testscript.TestScript, _ bool, args []string) {
	var archive bytes.Buffer
	tar := exec.Command("tar", "-C", ts.MkAbs(args[0]), "-c", ".")
	tar.Stdout = &archive
	ts.Check(tar.Run())
	artifact := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), "application/vnd.devcontainers")
	artifact, err := mutate.AppendLayers(artifact, static.NewLayer(archive.Bytes(), "application/vnd.devcontainers.layer.v1+tar"))
	ts.Check(err)
	ts.Check(fixture.Push(ts.Getenv("REGISTRY")+"/features/"+args[1], artifact))
}
