package images

import (
	"archive/tar"
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"paddock/internal/sys/userns"
	"paddock/test/harness"
	"paddock/test/images/fixture"
)

func marked(t *testing.T, mark string) v1.Image {
	return base(t, fixture.Layer(fixture.Text("mark", mark)))
}

func TestPullKeepsLayersRight(t *testing.T) {
	t.Parallel()
	harness.Need(t, userns.HasRange(), "a subordinate ID range")
	r := newRegistry(t)
	twice := fixture.Layer(fixture.Text("twice", "again"))
	check(t, fixture.Push(r.host+"/app:1", base(t, twice,
		fixture.Layer(fixture.Text("a/gone", ""), fixture.Text("a/stays", ""), fixture.Text("b/old", ""), fixture.Text("twice", "between")),
		fixture.Layer(fixture.Text("a/.wh.gone", ""), fixture.Text("b/.wh..wh..opq", ""), fixture.Text("b/new", ""),
			fixture.File{Header: tar.Header{Name: "owned", Mode: 0o4750, Uid: 7, Gid: 8}},
			fixture.File{Header: tar.Header{Name: "same", Typeflag: tar.TypeLink, Linkname: "owned"}}),
		twice)))
	p := newProject(t, r.host+"/app:1")
	p.prints(`echo /a/* /b/* $(cat /twice) $(stat -c '%a %u:%g %h' /same) $FROM_BASE`, "/a/stays /b/new again 4750 7:8 2 yes")
}

func TestPullHonoursTheImagesUser(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	check(t, fixture.Push(r.host+"/app:1", fixture.Image(v1.Config{User: "app"}, busyboxLayer(),
		fixture.Layer(fixture.Text("a/gone", ""), fixture.Text("a/b/old", "")),
		fixture.Layer(fixture.Text("a/.wh.gone", ""), fixture.Text("a/b/.wh..wh..opq", "")))))
	newProject(t, r.host+"/app:1").prints(`touch ~/mine ./here && echo $(id -un) $HOME $PWD $(find /a)`, "app /home/app /work /a /a/b")
}

// A box of another user gets its layers with the owners traded, and chown clears both.
func TestPullKeepsCapabilitiesAndSetIDBitsForAnyUser(t *testing.T) {
	t.Parallel()
	harness.Need(t, userns.HasRange(), "a subordinate ID range")
	harness.NeedProgram(t, "busybox")
	// Revision 2, effective, with CAP_DAC_OVERRIDE permitted.
	capability := "\x01\x00\x00\x02\x02" + strings.Repeat("\x00", 15)
	r := newRegistry(t)
	check(t, fixture.Push(r.host+"/app:1", base(t, fixture.Layer(
		fixture.File{
			Header:  tar.Header{Name: "able/cat", Mode: 0o755, PAXRecords: map[string]string{"SCHILY.xattr.security.capability": capability}},
			Content: string(fixture.Must(os.ReadFile(fixture.Must(exec.LookPath("busybox"))))),
		},
		fixture.File{Header: tar.Header{Name: "shut", Mode: 0o600}, Content: "read"},
		fixture.File{Header: tar.Header{Name: "set", Mode: 0o6755, Gid: 1000}}))))
	p := newProject(t, r.host+"/app:1")
	for _, user := range []string{"app", `"4242"`} {
		p.use(r.host+"/app:1", "user: "+user)
		p.prints(`cat /shut || echo refused $(/able/cat /shut) $(stat -c '%a %u:%g' /set)`, "refused read 6755 0:1000")
	}
}

func TestPullIsRefreshedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	first := marked(t, "first")
	check(t, fixture.Push(r.host+"/app:1", first))
	p := newProject(t, r.host+"/app:1")
	p.dabs("recipe", "--no-command", "--name", "live", "box")
	check(t, fixture.Push(r.host+"/app:1", marked(t, "second")))
	p.prints("cat /mark", "first")
	p.dabs("build", "--pull", "box")
	p.prints("cat /mark", "second")
	p.use(r.host + "/app@" + fixture.Must(first.Digest()).String())
	p.prints("cat /mark", "first")
	if count := r.downloads(busyboxLayer()); count != 1 {
		t.Errorf("the shared layer was downloaded %d times", count)
	}
	r.Close()
	p.use(r.host + "/app:1")
	p.prints("cat /mark", "second")
	p.dabs("prune", "--force")
	if got := p.dabs("exec", "live", "cat /mark"); got != "first" {
		t.Errorf("the live box now has %q", got)
	}
	p.fails("cannot reach " + r.host)
}

func TestPullChoosesThisMachine(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	variant := func(architecture string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: marked(t, architecture), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}}
	}
	check(t, fixture.Push(r.host+"/app:both", mutate.AppendManifests(empty.Index, variant("mips"), variant(runtime.GOARCH))))
	check(t, fixture.Push(r.host+"/app:other", mutate.AppendManifests(empty.Index, variant("mips"))))
	p := newProject(t, r.host+"/app:both")
	p.prints("cat /mark", runtime.GOARCH)
	p.use(r.host + "/app:other")
	p.fails("only for: linux/mips")
}

func TestPullOfMoreLayersThanAMountTakes(t *testing.T) {
	t.Parallel()
	var layers []v1.Layer
	for i := range 520 {
		layers = append(layers, fixture.Layer(fixture.Text(fmt.Sprint("n/", i), ""), fixture.Text(fmt.Sprint("n/.wh.", i-2), "")))
	}
	p := newProject(t, "docker-archive:tall.tar")
	check(t, tarball.WriteToFile(p.dir+"/tall.tar", name.MustParseReference("tall:1"), base(t, layers...)))
	p.prints("echo /n/*", "/n/518 /n/519")
}

func TestPullFromFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t, "docker-archive:app.tar")
	for _, mark := range []string{"first", "second"} {
		check(t, tarball.WriteToFile(p.dir+"/app.tar", name.MustParseReference("app:1"), marked(t, mark)))
		p.prints("cat /mark", mark)
	}
	folder := fixture.Must(layout.Write(p.dir+"/layout", empty.Index))
	for _, tag := range []string{"one", "two"} {
		check(t, folder.AppendImage(marked(t, tag), layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag})))
	}
	shell(t, p.dir, "gzip -k app.tar && tar -C layout -cf layout.tar . && head -c 5000 app.tar > cut.tar")
	for image, mark := range map[string]string{"docker-archive:app.tar.gz:app:1": "second", "oci:layout:two": "two", "oci-archive:layout.tar:one": "one"} {
		p.use(image)
		p.prints("cat /mark", mark)
	}
	for image, message := range map[string]string{
		"oci:layout": "name one of its images.*one, two", "docker-archive:app.tar:other": "app:1", "docker-archive:cut.tar": "no complete tar archive",
		"docker-archive:layout.tar": "lacks manifest.json", "docker-archive:none.tar": "no such file", "oci:..": "dabs trust", "docker-daemon:app": "dabs trust",
	} {
		p.use(image)
		p.fails(message)
	}
}

func signIn(p *project, host, password string) {
	auth := base64.StdEncoding.EncodeToString([]byte(fixture.User + ":" + password))
	p.write(p.home+"/.docker/config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, auth))
}

// checkCredentials is for a registry that wants a login for base:1.
func checkCredentials(t *testing.T, host string) {
	p := newProject(t, host+"/base:1")
	p.fails("wants credentials.*docker login " + host)
	signIn(p, host, "wrong")
	p.fails("refused your credentials")
	signIn(p, host, fixture.Password)
	p.prints("echo $FROM_BASE", "yes")

	p = newProject(t, host+"/base:1")
	p.write(p.home+"/.docker/config.json", fmt.Sprintf(`{"credHelpers": {%q: "vault"}}`, host))
	p.fails("docker-credential-vault")
	p.write("bin/docker-credential-vault", fmt.Sprintf("#!/bin/sh\necho '{\"Username\": %q, \"Secret\": %q}'\n", fixture.User, fixture.Password))
	p.prints("echo $FROM_BASE", "yes")
}

// Not parallel: a program that was just written cannot start while another test forks.
func TestPullWithTokens(t *testing.T) {
	r := newRegistry(t)
	r.intercept(func(w http.ResponseWriter, request *http.Request, real http.Handler) {
		_, password, _ := request.BasicAuth()
		switch {
		case request.URL.Path == "/token" && password == fixture.Password:
			fmt.Fprint(w, `{"token": "granted"}`)
		case request.Header.Get("Authorization") == "Bearer granted":
			real.ServeHTTP(w, request)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="`+r.URL+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	checkCredentials(t, r.host)
}

func TestPullOverHTTPS(t *testing.T) {
	t.Parallel()
	secure := httptest.NewUnstartedServer(newRegistry(t).Config.Handler)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	p := newProject(t, secure.Listener.Addr().String()+"/base:1")
	p.fails("unknown authority.*SSL_CERT_FILE")
	p.write("authority.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	p.env = []string{"SSL_CERT_FILE=" + p.dir + "/authority.pem"}
	p.prints("echo $FROM_BASE", "yes")
}

// onLayer answers requests for the busybox layer with serve, which is given its bytes.
func (r *testRegistry) onLayer(serve func(w http.ResponseWriter, request *http.Request, blob []byte)) {
	digest := fixture.Must(busyboxLayer().Digest()).String()
	r.intercept(func(w http.ResponseWriter, request *http.Request, real http.Handler) {
		if !strings.HasSuffix(request.URL.Path, digest) {
			real.ServeHTTP(w, request)
			return
		}
		whole := httptest.NewRecorder()
		real.ServeHTTP(whole, httptest.NewRequest(http.MethodGet, request.URL.Path, nil))
		serve(w, request, whole.Body.Bytes())
	})
}

func sendHalf(w http.ResponseWriter, blob []byte) {
	w.Header().Set("Content-Length", strconv.Itoa(len(blob)))
	_, _ = w.Write(blob[:len(blob)/2])
	w.(http.Flusher).Flush()
}

func TestPullFailuresLeaveTheStoreSound(t *testing.T) {
	t.Parallel()
	other := fixture.Must(fixture.Layer(fixture.Text("planted", "")).Compressed())
	for message, serve := range map[string]func(http.ResponseWriter, *http.Request, []byte){
		"rate limit.*try later":  func(w http.ResponseWriter, _ *http.Request, _ []byte) { w.WriteHeader(http.StatusTooManyRequests) },
		"download was truncated": func(w http.ResponseWriter, _ *http.Request, blob []byte) { sendHalf(w, blob) },
		"layer 1 of 1: .*corrupt": func(w http.ResponseWriter, _ *http.Request, blob []byte) {
			blob[len(blob)/2] ^= 1
			_, _ = w.Write(blob)
		},
		"corrupt or truncated": func(w http.ResponseWriter, _ *http.Request, blob []byte) { _, _ = w.Write(blob[:1000]) },
		"do not match sha256":  func(w http.ResponseWriter, _ *http.Request, _ []byte) { _, _ = io.Copy(w, other) },
	} {
		t.Run(message, func(t *testing.T) {
			t.Parallel()
			r := newRegistry(t)
			p := newProject(t, r.host+"/base:1")
			r.onLayer(serve)
			p.fails(message)
			if kept := p.stored("layers"); len(kept) > 0 {
				t.Errorf("kept %q", kept)
			}
			r.intercept(nil)
			p.prints("echo $FROM_BASE", "yes")
		})
	}
}

func TestPullRefusesWhatIsNotTheImage(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	p := newProject(t, r.host+"/base:none")
	p.fails("does not have it.*check the name and the tag")

	// An image that claims another's layer must not get to fill its place in the store.
	config := fixture.Must(base(t).RawConfigFile())
	p.write("liar/config.json", string(config))
	p.write("liar/manifest.json", `[{"Config": "config.json", "Layers": ["layer.tar"]}]`)
	shell(t, p.dir+"/liar", "tar -cf layer.tar config.json && tar -cf ../liar.tar *")
	p.use("docker-archive:liar.tar")
	p.fails("its files do not match")

	check(t, fixture.Push(r.host+"/climber:1", base(t, fixture.Layer(fixture.Text("../../../../escaped", "")))))
	p.use(r.host + "/climber:1")
	p.fails(`escaped" points outside`)

	r.intercept(func(w http.ResponseWriter, request *http.Request, real http.Handler) {
		if strings.Contains(request.URL.Path, "/manifests/") {
			request.URL.Path = "/v2/base/manifests/1"
		}
		real.ServeHTTP(w, request)
	})
	p.use(r.host + "/base@sha256:" + strings.Repeat("1", 64))
	p.fails("do not match sha256:1111")
}

func TestPullCarriesOnAfterAHiccup(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	var calls atomic.Int32
	r.onLayer(func(w http.ResponseWriter, request *http.Request, blob []byte) {
		switch calls.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			sendHalf(w, blob)
		default:
			if want := fmt.Sprintf("bytes=%d-", len(blob)/2); request.Header.Get("Range") != want {
				t.Errorf("asked for %q, not %s", request.Header.Get("Range"), want)
			}
			http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(blob))
		}
	})
	newProject(t, r.host+"/base:1").prints("echo $FROM_BASE", "yes")
}

func TestPullsAndBuildsAtOnceDoTheWorkOnce(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	p := newProject(t, "{dockerfile: Dockerfile}")
	p.write("Dockerfile", "FROM "+r.host+"/base:1\nRUN cat /proc/sys/kernel/random/uuid > /mark\n")
	var marks [6][]byte
	var boots sync.WaitGroup
	for i := range marks {
		boots.Go(func() { marks[i], _ = p.command("recipe", "--yes", "box", "cat /mark").Output() })
	}
	boots.Wait()
	for _, mark := range marks {
		if len(mark) == 0 || !bytes.Equal(mark, marks[0]) {
			t.Fatalf("the boxes saw %q", marks)
		}
	}
	if count := r.downloads(busyboxLayer()); count != 1 {
		t.Errorf("the layer was downloaded %d times", count)
	}
}

func TestPullAfterAPowerCut(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	p := newProject(t, r.host+"/base:1")
	p.dabs("build", "box")
	layer := p.stored("layers")[0]
	if !harness.Eventually(func() bool { _, err := os.Lstat(layer + "/unsynced"); return err != nil }) {
		t.Fatal("the layer never reached the disk")
	}
	check(t, os.Symlink("boot-earlier", layer+"/unsynced"))
	check(t, os.Truncate(layer+"/fs/bin/busybox", 0))
	p.prints("echo $FROM_BASE", "yes")
	check(t, os.Truncate(p.stored("names")[0], 10))
	p.prints("echo $FROM_BASE", "yes")
}

func TestPullSaysWhenItWaits(t *testing.T) {
	t.Parallel()
	for _, stage := range []string{"/v2/", "/manifests/1", "layer"} {
		t.Run(strings.Trim(stage, "/"), func(t *testing.T) {
			t.Parallel()
			r := newRegistry(t)
			p := newProject(t, r.host+"/base:1")
			noticed := make(chan struct{})
			carryOn := sync.OnceFunc(func() { close(noticed) })
			defer carryOn()
			r.intercept(func(w http.ResponseWriter, request *http.Request, real http.Handler) {
				if strings.HasSuffix(request.URL.Path, stage) {
					<-noticed
				}
				real.ServeHTTP(w, request)
			})
			if stage == "layer" {
				r.onLayer(func(w http.ResponseWriter, _ *http.Request, blob []byte) {
					sendHalf(w, blob)
					<-noticed
					_, _ = w.Write(blob[len(blob)/2:])
				})
			}
			pull := p.command("build", "box")
			stderr := fixture.Must(pull.StderrPipe())
			check(t, pull.Start())
			giveUp := time.AfterFunc(harness.Patience, func() { _ = pull.Process.Kill() })
			defer giveUp.Stop()
			for lines := bufio.NewScanner(stderr); lines.Scan(); {
				if strings.Contains(lines.Text(), "waiting for "+r.host) {
					carryOn()
				}
			}
			check(t, pull.Wait())
		})
	}
}

func TestPublicPullNeedsNoCredentialHelper(t *testing.T) {
	t.Parallel()
	p := newProject(t, newRegistry(t).host+"/base:1")
	p.write(p.home+"/.docker/config.json", `{"credsStore": "uninstalled"}`)
	p.prints("echo $FROM_BASE", "yes")
}
