package dim_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"paddock/internal/dim/review"
	"paddock/internal/sys/state"
	"paddock/test/harness"
)

func (w *world) approved(count int) (heads []string) {
	for i := 1; i <= count; i++ {
		name := fmt.Sprint("topic-", i)
		head := w.propose(name, name, map[string]string{name: name})
		w.Run("dim", "review", "approve", "acme", strconv.Itoa(i), "--commit", head)
		heads = append(heads, head)
	}
	return heads
}

func (w *world) mainHas(heads ...string) {
	w.Helper()
	w.Run("dim", "x", "git", "fetch", "-q", w.url, "main")
	for _, head := range heads {
		w.Run("git", "merge-base", "--is-ancestor", head, "FETCH_HEAD")
	}
}

func (w *world) killController() {
	type status struct {
		PID       int
		StateRoot string
	}
	running := harness.Decode[status](w.User, "dim", "admin", "service", "ensure")
	w.Check(syscall.Kill(running.PID, syscall.SIGKILL))
	gone := harness.Eventually(func() bool {
		lock, err := state.TryLockFile(filepath.Join(running.StateRoot, "locks", "controller"))
		if err == nil {
			lock.Unlock()
		}
		return err == nil
	})
	if !gone {
		w.Fatal("the controller outlived SIGKILL")
	}
}

func TestMergesAtOnceLoseNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	heads := w.approved(5)
	var all sync.WaitGroup
	for i := range heads {
		all.Go(func() {
			if _, err := w.Try("dim", "review", "merge", "acme", strconv.Itoa(i+1)); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	w.mainHas(heads...)
	if files := w.Run("git", "ls-tree", "--name-only", "FETCH_HEAD"); strings.Count(files, "topic-") != len(heads) {
		t.Errorf("main has only %s", files)
	}
}

func TestKilledControllerLosesNothingAcknowledged(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	heads := w.approved(2)
	for i := range heads {
		w.killController()
		w.Run("dim", "review", "merge", "acme", strconv.Itoa(i+1))
	}
	w.Run("dim", "x", "git", "push", "-q", w.url, "HEAD:refs/heads/last")
	w.killController()
	w.mainHas(heads...)
	log := w.Run("dim", "project", "log", "acme")
	if strings.Count(log, " merge  ") != 2 || !strings.Contains(log, "last "+heads[1][:12]) {
		t.Errorf("the log lost something:\n%s", log)
	}
	if !strings.HasPrefix(w.Run("dim", "x", "git", "ls-remote", w.url, "last"), heads[1]) {
		t.Error("the push is lost")
	}
}

// The records are put back as a crash before, and after, the ref moved leaves them.
func TestMergeCutShortIsSettled(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	heads := w.approved(2)
	w.Run("dim", "review", "merge", "acme", "1")
	root := harness.Decode[struct{ StateRoot string }](w.User, "dim", "admin", "service", "ensure").StateRoot
	w.killController()
	for i, head := range heads {
		path := filepath.Join(root, "project-data", "acme", "reviews", fmt.Sprint(i+1, ".json"))
		r, err := state.ReadJSON[review.Review](path)
		check(t, err)
		r.State, r.Merging = review.Approved, &review.Merging{Old: r.Target, New: head, Method: "fast-forward"}
		check(t, state.WriteJSON(path, r))
	}
	reviews := harness.Decode[[]review.Review](w.User, "dim", "review", "list", "acme", "--all")
	if reviews[0].State != review.Merged || reviews[1].State != review.Approved {
		t.Errorf("settled as %s and %s", reviews[0].State, reviews[1].State)
	}
}

func TestEveryGitRouteNeedsATokenOfTheProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run("dim", "project", "create", "other")
	type grant struct{ GitToken, ControllerToken string }
	stranger, own := harness.Decode[grant](w.User, "dim", "admin", "grant", "issue", "other", "s"), harness.Decode[grant](w.User, "dim", "admin", "grant", "issue", "acme", "w")
	basic := func(token string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte("x:"+token)) }
	object := "info/lfs/objects/" + strings.Repeat("a", 64)
	for _, route := range []string{
		"GET info/refs?service=git-upload-pack", "GET info/refs?service=git-receive-pack", "POST git-upload-pack", "POST git-receive-pack",
		"POST info/lfs/objects/batch", "GET " + object, "PUT " + object, "POST info/lfs/locks/verify",
	} {
		method, path, _ := strings.Cut(route, " ")
		for token, want := range map[string]int{"": 401, "w.": 401, "nobody.": 401, own.ControllerToken: 401, stranger.GitToken: 404} {
			if got := statusOf(t, method, w.url+"/"+path, "", "Authorization", basic(token)); got != want {
				t.Errorf("%s with %q: %d, want %d", route, token, got, want)
			}
		}
	}
	if got := statusOf(t, http.MethodPut, w.url+"/"+object, "other content", "Authorization", basic(own.GitToken)); got != http.StatusBadRequest {
		t.Errorf("an LFS object with the wrong hash: %d", got)
	}
}

func TestPushFailsClosedWithoutHooks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	root := harness.Decode[struct{ StateRoot string }](w.User, "dim", "admin", "service", "ensure").StateRoot
	check(t, os.Chmod(filepath.Join(root, "git", "hooks", "pre-receive"), 0o600))
	w.commit("Unreviewed", map[string]string{"x": "x"})
	if _, err := w.Try("dim", "x", "git", "push", w.url, "main"); err == nil {
		t.Error("main moved")
	}
}

func TestPageGuards(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	head := w.propose("topic", "Topic", map[string]string{"x": "x"})
	link := w.Run("dim", "review", "web", "acme", "1")
	parts := strings.Split(link, "/")
	origin, secret := "http://"+parts[2], parts[3]
	routes, version := pageRoutes(t, link)
	act, approve := routes+"act?id=acme/1", fmt.Sprintf(`{"name": "approve", "version": %q, "shown": {"commit": %q}}`, version, head)
	for name, got := range map[string]int{
		"no secret":       statusOf(t, "GET", origin+"/", ""),
		"a wrong secret":  statusOf(t, "GET", strings.Replace(link, secret, "x"+secret, 1), ""),
		"data, no secret": statusOf(t, "GET", origin+"/-/list", ""),
		"another Host":    statusOf(t, "GET", link, "", "Host", "rebound.example"),
		"another Origin":  statusOf(t, "POST", act, approve, "Origin", "http://127.0.0.1:1"),
		"a null Origin":   statusOf(t, "POST", act, approve, "Origin", "null"),
		"no Origin":       statusOf(t, "POST", act, approve),
	} {
		if got != http.StatusForbidden {
			t.Errorf("%s: %d", name, got)
		}
	}
	if got := statusOf(t, "GET", strings.TrimSuffix(w.url, "/dim-acme/app.git")+"/"+secret+"/acme/1", ""); got != http.StatusNotFound {
		t.Errorf("the port that workspaces reach gives %d for the page", got)
	}
	if r := harness.Decode[review.Review](w.User, "dim", "review", "show", "acme", "1"); r.State != review.Open {
		t.Errorf("the review is %s", r.State)
	}
	if got := statusOf(t, "POST", act, approve, "Origin", origin); got != http.StatusOK {
		t.Errorf("a proper approval: %d", got)
	}
}

func fetch(t *testing.T, url string) []byte {
	t.Helper()
	response, err := http.Get(url)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return body
}

// pageRoutes takes the link to review 1, and returns where the page's script asks, and the version that it would show.
func pageRoutes(t *testing.T, link string) (routes, version string) {
	t.Helper()
	routes = strings.TrimSuffix(link, "acme/1") + "-/"
	var status struct{ Version string }
	check(t, json.Unmarshal(fetch(t, routes+"status?id=acme/1"), &status))
	return routes, status.Version
}

const hostile = "<img src=x onerror=alert(1)>\x1b[2J\u202e"

func TestEscapesStayTextInTheTerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.propose("topic", hostile, map[string]string{hostile: hostile})
	w.Run("dim", "review", "comment", "acme", "1", hostile)
	for _, command := range []string{"review list acme", "review show acme 1", "review diff acme 1", "project log acme"} {
		out := w.Run(strings.Fields("dim " + command)...)
		if strings.ContainsAny(out, "\x1b\u202e") || !strings.Contains(out, "<U+001B>[2J<U+202E>") {
			t.Errorf("%s printed %q", command, out)
		}
	}
}

// Nothing about a file's name or kind may keep its lines from the reviewer.
func TestOddFilesAreShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	check(t, os.Remove(filepath.Join(w.Dir, "README.md")))
	check(t, os.Symlink("marker0", filepath.Join(w.Dir, "README.md")))
	files := map[string]string{".gitattributes": "* -diff\n", ".dim/setup.sh": "# \x00\nmarker1\n", "image.png": "\x00"}
	for i, name := range []string{"a b", "trailing ", "new\nline", "tab\t", `q"uote`, ":(glob)*", "-dash", "é", "\xff", "x b/y"} {
		files[name] = fmt.Sprint("marker", i+2, "\r\ndiff --git a/x b/x")
	}
	w.propose("odd", "Odd files", files)
	routes, version := pageRoutes(t, w.Run("dim", "review", "web", "acme", "1"))
	page := fetch(t, routes+"patches?id=acme/1&files=0,1,2,3,4,5,6,7,8,9,10,11,12,13&version="+version)
	diff := w.Run("dim", "review", "diff", "acme", "1")
	for i := range 12 {
		if marker := fmt.Sprint("marker", i); !strings.Contains(string(page), `"text":"`+marker+`"`) || !strings.Contains(diff, "+"+marker) {
			t.Errorf("%s is hidden; the page answered %s", marker, page)
		}
	}
}

func TestWorkspaceAPIOverTCP(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.propose("topic", "Topic", map[string]string{"x": "x"})
	token := harness.Decode[struct{ ControllerToken string }](w.User, "dim", "admin", "grant", "issue", "acme", "w").ControllerToken
	w.Run("dim", "controller", "stop")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, free.Close())
	api := "http://" + free.Addr().String()
	serve := w.Command("dim", "controller", "serve", "--port", api[strings.LastIndex(api, ":")+1:])
	check(t, serve.Start())
	defer func() {
		check(t, serve.Process.Signal(syscall.SIGTERM))
		check(t, serve.Wait())
	}()
	if !harness.Eventually(func() bool {
		list, _ := w.Try("env", "DIM_CONTROLLER_API="+api, "DIM_CONTROLLER_TOKEN="+token, "dim", "review", "list")
		return strings.Contains(list, "Topic")
	}) {
		t.Fatal("no reviews came")
	}
	for route, want := range map[string][2]int{
		"GET /healthz": {200, 200}, "GET /api": {401, 200}, "GET /api/reviews/1": {401, 200}, "POST /api/reviews/1/comments": {401, 400},
		"POST /api/reviews/1/approve": {404, 404}, "POST /v1/call/review.approve": {404, 404}, "POST /v1/call/service.show": {404, 404},
	} {
		method, path, _ := strings.Cut(route, " ")
		if got := [2]int{statusOf(t, method, api+path, ""), statusOf(t, method, api+path, "", "Authorization", "Bearer "+token)}; got != want {
			t.Errorf("%s without and with a grant: %v, want %v", route, got, want)
		}
	}
}

// Large pushes set off bitmaps and, past fifty packs, a repack, while clients go on.
func TestTidyingDisturbsNoClient(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for i := range 60 {
		noise := make([]byte, 40<<10)
		_, _ = rand.Read(noise)
		w.commit("Noise", map[string]string{"noise": string(noise)})
		w.Run("dim", "x", "git", "push", "-q", w.url, "HEAD:refs/heads/topic")
		if i%10 == 9 {
			w.Run("dim", "x", "git", "clone", "-q", "--bare", "-c", "transfer.fsckObjects=true", w.url, t.TempDir())
		}
	}
	root := harness.Decode[struct{ StateRoot string }](w.User, "dim", "admin", "service", "ensure").StateRoot
	if !harness.Eventually(func() bool {
		packs, _ := filepath.Glob(filepath.Join(root, "git/dim-acme/app.git/objects/pack/*.pack"))
		return len(packs) < 50
	}) {
		t.Error("the packs were never joined")
	}
}
