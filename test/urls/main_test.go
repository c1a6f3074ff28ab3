// Package urls_test opens the URLs of real workspaces. It runs in a test
// network, from which nothing outside can be reached.
package urls_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"paddock/internal/sys/userns"
	"paddock/test/harness"
	"paddock/test/testnet"
)

func TestMain(m *testing.M) { testnet.Main(m, "dim", "../test/urls/devserver") }

func TestOrdinaryUser(t *testing.T) {
	t.Parallel()
	harness.RerunAsOrdinaryUser(t, harness.SingleID, "TestLifeOfAURL")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A world is one controller with the project acme.
type world struct {
	t     *testing.T
	home  string
	env   []string
	roots *x509.CertPool // that visitors trust
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	return start(t)
}

func start(t *testing.T, env ...string) *world {
	t.Helper()
	home, err := os.MkdirTemp("", "urls-")
	check(t, errors.Join(err, os.Chmod(home, 0o755), harness.MakeHome(home)))
	w := &world{t: t, home: home, env: append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "DIM_GITEA_PORT=0", "GIT_CONFIG_NOSYSTEM=1"}, env...)}
	t.Cleanup(func() {
		listed, _ := w.try("dim", "workspace", "list", "--json")
		var all []struct{ Name string }
		_ = json.Unmarshal([]byte(listed), &all)
		for _, workspace := range all {
			w.dim("workspace", "stop", workspace.Name)
		}
		w.dim("controller", "stop")
		check(t, userns.RemoveAll(home))
	})
	w.run("sh", "-c", "git init -q app && git -C app commit -q --allow-empty -m Start")
	w.dim("project", "create", "acme", "--root", "app", "--url", filepath.Join(home, "app"))
	return w
}

func (w *world) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = w.home, w.env
	return cmd
}

func (w *world) try(argv ...string) (string, error) {
	stdout, err := harness.Stdout(w.command(argv...))
	return strings.TrimSpace(stdout), err
}

func (w *world) run(argv ...string) string {
	w.t.Helper()
	stdout, err := w.try(argv...)
	check(w.t, err)
	return stdout
}

func (w *world) dim(args ...string) string {
	w.t.Helper()
	return w.run(append([]string{"dim"}, args...)...)
}

// says runs dim for both of its outputs, and expects a status and some text.
func (w *world) says(status int, text string, args ...string) string {
	w.t.Helper()
	cmd := w.command(append([]string{"dim"}, args...)...)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(output), text) {
		w.t.Fatalf("dim %s: want status %d with %q, got %s:\n%s", strings.Join(args, " "), status, text, cmd.ProcessState, output)
	}
	return string(output)
}

// in runs a shell command in a workspace.
func (w *world) in(workspace, script string) string {
	w.t.Helper()
	return w.dim("exec", workspace, "--", "sh", "-ec", script)
}

// give copies a program on PATH into a workspace's home.
func (w *world) give(workspace, program, as string) {
	w.t.Helper()
	file, err := os.Open(harness.NeedProgram(w.t, program))
	check(w.t, err)
	defer file.Close()
	cmd := w.command("dim", "exec", workspace, "--", "sh", "-c", `cd && mkdir -p "$(dirname "$0")" && cat >"$0" && chmod +x "$0"`, as)
	cmd.Stdin = file
	_, err = harness.Stdout(cmd)
	check(w.t, err)
}

// project makes and trusts one with a workspace.yml.
func (w *world) project(name, settings string) {
	w.t.Helper()
	w.run("sh", "-ec", `cd app; mkdir -p .dim; echo "$0" >.dim/workspace.yml; git add .dim; git commit -qm Settings`, settings)
	w.dim("project", "create", name, "--root", "app", "--url", filepath.Join(w.home, "app"))
	w.dim("project", "trust", name)
}

// workspace makes one whose server on port 3000 answers with its name.
func (w *world) workspace(name string) {
	w.t.Helper()
	w.dim("workspace", "create", "acme", name)
	w.give(name, "devserver", "devserver")
	w.serve(name, name+" 127.0.0.1:3000")
}

func (w *world) serve(workspace, args string) {
	w.t.Helper()
	w.in(workspace, "(setsid ~/devserver "+args+" </dev/null 2>/dev/null &) | head -n 1 | grep -q :")
}

func (w *world) request(workspace string, args ...string) string {
	w.t.Helper()
	return w.dim(requesting(workspace, args...)...)
}

// requesting asks for port 3000, unless args name another.
func requesting(workspace string, args ...string) []string {
	return append([]string{"external-url", "request", "--workspace", workspace, "--port", "3000"}, args...)
}

// adding is the command for an ingress on loopback. Later keys win.
func adding(driver, name, domain, more string) []string {
	argument := fmt.Sprintf(`{"domain":%q,"listenHost":"127.0.0.1","listenPort":"auto",%s}`, domain, more)
	return []string{"external-url", "ingress", "add", driver, "--name", name, "--argument", strings.Replace(argument, ",}", "}", 1)}
}

type entry struct{ ID, Workspace, Ingress, Subdomain, URL, Error string }

func (w *world) list(args ...string) []entry {
	w.t.Helper()
	var list struct{ URLs []entry }
	check(w.t, json.Unmarshal([]byte(w.dim(append([]string{"external-url", "list", "--json"}, args...)...)), &list))
	return list.URLs
}

func parse(t *testing.T, text string) *url.URL {
	t.Helper()
	parsed, err := url.Parse(text)
	check(t, err)
	return parsed
}

// dialLoopback stands in for the wildcard record.
func dialLoopback(_ context.Context, _, address string) (net.Conn, error) {
	_, port, _ := net.SplitHostPort(address)
	return net.Dial("tcp", "127.0.0.1:"+port)
}

// send makes one request. Header holds names and values in turn.
func (w *world) send(method, url string, body io.Reader, header ...string) (*http.Response, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*harness.Patience)
	w.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	transport := &http.Transport{DialContext: dialLoopback, TLSClientConfig: &tls.Config{RootCAs: w.roots}, ForceAttemptHTTP2: true}
	w.t.Cleanup(transport.CloseIdleConnections)
	return transport.RoundTrip(request)
}

// expect fetches a URL, and wants a status and some text.
func (w *world) expect(url string, status int, text string, header ...string) (*http.Response, string) {
	w.t.Helper()
	response, err := w.send(http.MethodGet, url, nil, header...)
	check(w.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !strings.Contains(string(body), text) {
		w.t.Fatalf("%s: want %d with %q, got %s (%v): %s", url, status, text, response.Status, err, body)
	}
	return response, string(body)
}

// seen is a request's headers as the server got them, with Host and Uri.
func (w *world) seen(url string, header ...string) (seen http.Header) {
	w.t.Helper()
	_, body := w.expect(url, http.StatusOK, "Uri", header...)
	check(w.t, json.Unmarshal([]byte(body), &seen))
	return seen
}

// talk opens a WebSocket and makes one round trip.
func (w *world) talk(base, server string) *websocket.Conn {
	w.t.Helper()
	config, err := websocket.NewConfig(strings.Replace(base, "http", "ws", 1)+"ws", base)
	check(w.t, err)
	raw, err := dialLoopback(w.t.Context(), "tcp", config.Location.Host)
	check(w.t, err)
	w.t.Cleanup(func() { _ = raw.Close() })
	check(w.t, raw.SetDeadline(time.Now().Add(4*harness.Patience)))
	if config.Location.Scheme == "wss" {
		raw = tls.Client(raw, &tls.Config{RootCAs: w.roots, ServerName: config.Location.Hostname()})
	}
	conn, err := websocket.NewClient(config, raw)
	check(w.t, err)
	var reply string
	check(w.t, errors.Join(websocket.Message.Send(conn, "ping"), websocket.Message.Receive(conn, &reply)))
	same(w.t, reply, server+" heard ping")
	return conn
}

// expectEnd waits for the other side to close a connection.
func expectEnd(t *testing.T, conn io.Reader) {
	t.Helper()
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection stayed open")
	}
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// occupy holds a port on loopback. Port 0 picks a free one.
func occupy(t *testing.T, port string) (net.Listener, string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}
