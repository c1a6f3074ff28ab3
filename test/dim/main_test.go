package dim_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "dim", "paddock-helper") }

func TestOrdinaryUser(t *testing.T) {
	t.Parallel()
	harness.RerunAsOrdinaryUser(t, harness.SingleID, "TestScripts/(review|controller)$")
}

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, scripts("testdata"))
}

// scripts gives each script a controller of its own, and:
//
//	commit DIR FILE TEXT    write a file and commit it
//	workspace PROJECT NAME  issue a grant; ./NAME CMD... then runs as that workspace
func scripts(dir string) testscript.Params {
	params := harness.WithController(harness.Scripts(dir))
	params.Cmds["commit"] = func(ts *testscript.TestScript, _ bool, args []string) {
		file := ts.MkAbs(filepath.Join(args[0], args[1]))
		ts.Check(os.MkdirAll(filepath.Dir(file), 0o755))
		ts.Check(os.WriteFile(file, []byte(os.Expand(args[2], ts.Getenv)+"\n"), 0o644))
		ts.Check(ts.Exec("git", "-C", args[0], "add", "-A"))
		ts.Check(ts.Exec("git", "-C", args[0], "commit", "-qm", "Change "+args[1]))
	}
	params.Cmds["workspace"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Check(ts.Exec("dim", "admin", "grant", "issue", args[0], args[1], "--json"))
		var grant struct{ GitToken, ControllerToken string }
		ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &grant))
		script := fmt.Sprintf(`#!/bin/sh
export DIM_CONTROLLER_TOKEN=%s DIM_CONTROLLER_SOCKET=$DIM_STATE_ROOT/run/workspace/controller.sock DIM_STATE_ROOT=/nonexistent
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=credential.helper GIT_CONFIG_VALUE_0='!f() { echo username=w; echo password=%s; }; f'
exec "$@"
`, grant.ControllerToken, grant.GitToken)
		// Written by a child, so that no fork of ours holds it open for writing.
		ts.Check(ts.Exec("sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, args[1], script))
	}
	return params
}

// A world is the project acme, whose repository app protects main, with a
// clone of it.
type world struct {
	harness.User
	url string
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{User: harness.NewUser(t, t.TempDir())}
	t.Cleanup(func() { w.Run("dim", "controller", "stop") })
	w.Run("git", "init", "-q")
	w.commit("Start", map[string]string{"README.md": "hello\n"})
	w.Run("dim", "project", "create", "acme", "--root", "app", "--url", w.Dir, "--protect", "main")
	w.url = w.Run("dim", "repo", "url", "acme", "app")
	return w
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) commit(subject string, files map[string]string) string {
	w.Helper()
	for name, text := range files {
		path := filepath.Join(w.Dir, name)
		w.Check(os.MkdirAll(filepath.Dir(path), 0o755))
		w.Check(os.WriteFile(path, []byte(text), 0o644))
	}
	w.Run("git", "add", "-A")
	w.Run("git", "commit", "-qm", subject)
	return w.Run("git", "rev-parse", "HEAD")
}

// propose opens a review of one commit on top of the first main.
func (w *world) propose(branch, title string, files map[string]string) string {
	w.Helper()
	w.Run("git", "checkout", "-qb", branch, "main")
	head := w.commit(title, files)
	w.Run("dim", "x", "git", "push", "-q", "-o", "review", w.url, branch)
	return head
}

func statusOf(t *testing.T, method, url, body string, header ...string) int {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	check(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := new(http.Transport).RoundTrip(request)
	check(t, err)
	check(t, response.Body.Close())
	return response.StatusCode
}
