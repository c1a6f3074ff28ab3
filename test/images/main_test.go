package images

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/sys/userns"
	"paddock/test/harness"
	"paddock/test/images/fixture"
)

func TestMain(m *testing.M) {
	userns.Become()
	harness.Main(m, "dabs")
}

func TestOrdinaryUser(t *testing.T) {
	t.Parallel()
	harness.RerunAsOrdinaryUser(t, harness.WithRange, "^Test(Scripts|Dockerfiles|Pull|Kill)")
}

func TestOrdinaryUserWithOneID(t *testing.T) {
	t.Parallel()
	harness.RerunAsOrdinaryUser(t, harness.SingleID, "^TestScripts$/^(one-id|stale|prune)$")
}

func TestScripts(t *testing.T) {
	t.Parallel()
	params := harness.DabsScripts("testdata/scripts")
	host, setUp := newRegistry(t).host, params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("BASE", host+"/base:1")
		// Should a name ever be taken for a public one, the request still ends here.
		env.Setenv("HTTPS_PROXY", "http://"+host)
		for _, file := range fixture.Must(filepath.Glob(env.WorkDir + "/*/*")) {
			if text, err := os.ReadFile(file); err == nil {
				_ = os.WriteFile(file, []byte(strings.ReplaceAll(string(text), "@BASE@", host+"/base:1")), 0o644)
			}
		}
		return setUp(env)
	}
	testscript.Run(t, params)
}

var busyboxLayer = sync.OnceValue(func() v1.Layer { return fixture.Busybox(fixture.Must(exec.LookPath("busybox"))) })

// base is busybox with more layers on it.
func base(t *testing.T, layers ...v1.Layer) v1.Image {
	harness.NeedProgram(t, "busybox")
	return fixture.Image(v1.Config{Env: []string{"PATH=/bin", "FROM_BASE=yes"}, Cmd: []string{"sh"}}, append([]v1.Layer{busyboxLayer()}, layers...)...)
}

// A testRegistry holds base:1, and lets a test come between it and its clients.
type testRegistry struct {
	*httptest.Server
	host     string
	mutex    sync.Mutex
	meddle   func(w http.ResponseWriter, r *http.Request, real http.Handler)
	requests map[string]int
}

func newRegistry(t *testing.T) *testRegistry {
	real := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	r := &testRegistry{requests: map[string]int{}}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mutex.Lock()
		meddle := r.meddle
		r.requests[request.Method+" "+filepath.Base(request.URL.Path)]++
		r.mutex.Unlock()
		if meddle == nil {
			real.ServeHTTP(w, request)
		} else {
			meddle(w, request, real)
		}
	}))
	t.Cleanup(r.Close)
	r.host = r.Listener.Addr().String()
	check(t, fixture.Push(r.host+"/base:1", base(t)))
	return r
}

func (r *testRegistry) intercept(meddle func(w http.ResponseWriter, r *http.Request, real http.Handler)) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.meddle = meddle
}

func (r *testRegistry) downloads(layer v1.Layer) int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.requests["GET "+fixture.Must(layer.Digest()).String()]
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A project is a folder with a recipe "box", and a home of its own.
type project struct {
	*testing.T
	dir, home string
	env       []string
}

func newProject(t *testing.T, image string) *project {
	top := fixture.Must(os.MkdirTemp("", "images"))
	p := &project{T: t, dir: top + "/project", home: top + "/home"}
	t.Cleanup(func() { check(t, errors.Join(harness.RemoveNodes(p.home), os.RemoveAll(top))) })
	check(t, harness.MakeHome(p.home))
	p.use(image)
	return p
}

func (p *project) write(name, content string) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(p.dir, name)
	}
	check(p.T, os.MkdirAll(filepath.Dir(name), 0o755))
	check(p.T, os.WriteFile(name, []byte(content), 0o755))
}

func (p *project) use(image string, keys ...string) {
	p.write("dabs.yaml", "recipes:\n  box:\n    command: [sh, -c]\n    image: "+strings.Join(append([]string{image}, keys...), "\n    ")+"\n")
}

func (p *project) command(args ...string) *exec.Cmd {
	cmd := exec.Command("dabs", args...)
	cmd.Dir, cmd.Env = p.dir, append([]string{"HOME=" + p.home, "PATH=" + p.dir + "/bin:" + os.Getenv("PATH")}, p.env...)
	return cmd
}

func stdoutOf(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	return strings.TrimSpace(harness.Output(t, cmd))
}

func (p *project) dabs(args ...string) string {
	p.Helper()
	return stdoutOf(p.T, p.command(args...))
}

// prints runs a shell line in the recipe's box.
func (p *project) prints(line, want string) {
	p.Helper()
	if got := p.dabs("recipe", "--yes", "box", line); got != want {
		p.Errorf("%s\ngot:  %s\nwant: %s", line, got, want)
	}
}

// fails expects a build to fail with a message, and to leave nothing half made.
func (p *project) fails(pattern string) {
	p.Helper()
	output, err := p.command("build", "box").CombinedOutput()
	if err == nil || !regexp.MustCompile(pattern).Match(output) {
		p.Errorf("got %v, want a failure with %q:\n%s", err, pattern, output)
	}
	p.isTidy()
}

func (p *project) isTidy() {
	p.Helper()
	if left := p.stored("tmp"); len(left) > 0 {
		p.Errorf("left behind: %q", left)
	}
}

func (p *project) stored(pattern string) []string {
	return fixture.Must(filepath.Glob(p.home + "/.dabs/store/" + pattern + "/*"))
}
