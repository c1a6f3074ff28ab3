//go:build backends

package servers_test

import (
	"archive/tar"
	"context"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/driver"
	"paddock/internal/driver/targets"
	"paddock/internal/net/policy"
	"paddock/test/conformance"
	"paddock/test/harness"
	images "paddock/test/images/fixture"
	"paddock/test/servers/fixture"
)

// gitLayer is this machine's git, with the libraries that it needs.
func gitLayer(t *testing.T) v1.Layer {
	git := harness.NeedProgram(t, "git")
	program := func(name, path string) images.File {
		return images.File{Header: tar.Header{Name: name, Mode: 0o755}, Content: string(images.Must(os.ReadFile(path)))}
	}
	files := []images.File{program("bin/git", git)}
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(images.Must(exec.Command("ldd", git).Output())), -1) {
		files = append(files, program(library[1:], library))
	}
	return images.Layer(files...)
}

// openPods lifts the suite's egress: none, which this cluster cannot enforce by
// itself. The script "egress" covers that.
type openPods struct{ driver.Target }

func (d openPods) Boot(ctx context.Context, spec driver.Spec) (driver.Booted, error) {
	if spec.Network.Mode == policy.None {
		spec.Network.Mode = policy.Open
	}
	return d.Target.Boot(ctx, spec)
}

func TestBackendKubernetes(t *testing.T) {
	harness.Need(t, os.Geteuid() == 0, "root")
	for _, program := range []string{"kubelet", "etcd", "containerd", "docker-registry", "/usr/lib/cni/ptp"} {
		harness.NeedProgram(t, program)
	}
	if !fixture.IsIsolated() {
		t.Setenv("TMPDIR", t.TempDir())
		_, inner, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
		// Pods mostly wait, so more of them than processors run at once.
		must(t, fixture.Isolate("-test.run=^TestBackendKubernetes$/"+inner, "-test.parallel=6", "-test.v="+flag.Lookup("test.v").Value.String()))
		return
	}
	dir := os.TempDir()
	registry, err := images.StartRegistry(dir+"/registry", false)
	must(t, err)
	busybox, image := images.Busybox(harness.NeedProgram(t, "busybox")), registry.Host+"/git:1"
	must(t, images.Push(registry.Host+"/pause:1", images.Image(v1.Config{Entrypoint: []string{"/bin/sleep", "2147483647"}}, busybox)))
	must(t, images.Push(image, images.Image(v1.Config{Env: []string{"PATH=/bin", "FROM_IMAGE=yes"}}, busybox, gitLayer(t))))
	must(t, fixture.StartCluster(dir+"/cluster", registry.Host+"/pause:1"))

	t.Run("Boxes", func(t *testing.T) {
		t.Run("Conformance", func(t *testing.T) {
			t.Parallel()
			conformance.Run(t, openPods{targetAt(t, targets.Server{Via: "kubernetes"})}, driver.Image{Name: image})
		})
		for _, dir := range []string{"anywhere", "kubernetes"} {
			params := farScripts(dir, "--via", "kubernetes", "--registry", registry.Host+"/team")
			setUp := params.Setup
			params.Setup = func(env *testscript.Env) error {
				env.Setenv("KUBECONFIG", os.Getenv("KUBECONFIG"))
				env.Setenv("IMAGE", image)
				env.Setenv("REGISTRY", registry.Host)
				err := setUp(env)
				env.Defer(func() { removeBoxes(env) })
				return err
			}
			testscript.Run(t, params)
		}
	})
	if left, err := exec.Command("kubectl", "get", "pods", "--all-namespaces", "--output=name").Output(); err != nil || len(left) > 0 {
		t.Fatalf("Pods are left: %s %v", left, err)
	}
}
