//go:build backends

package dim_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/forge/embedded"
	"paddock/internal/dim/forge/gitea"
	"paddock/internal/git"
	"paddock/test/forgeconformance"
	"paddock/test/harness"
)

// The team's server has pages of two, and a password hash that is quick to check.
const teamSettings = `[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = 0
DOMAIN = 127.0.0.1
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$50
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
`

const password = "test-password"

// A team is an existing Gitea. It has the administrator boss, and the ordinary
// accounts alice and robot, of which dim gets the last.
type team struct{ url string }

func startTeam(t *testing.T) team {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := gitea.Server{Program: harness.NeedProgram(t, "gitea"), Port: free.Addr().(*net.TCPAddr).Port, Dir: t.TempDir()}
	check(t, errors.Join(free.Close(), os.WriteFile(filepath.Join(server.Dir, "app.ini"), []byte(teamSettings), 0o600)))
	running := server.Supervise()
	t.Cleanup(running.Stop)
	login, err := running.SignUp(t.Context(), "")
	check(t, err)
	check(t, login.EnsureAdmin(t.Context(), "boss", password))
	g := team{server.URL()}
	for _, name := range []string{"alice", "robot"} {
		g.must(t, "boss", "POST", "/admin/users", fmt.Sprintf(`{"username":%q,"email":"%[1]s@example.invalid","password":%q,"must_change_password":false}`, name, password))
	}
	return g
}

// api calls Gitea as NAME or NAME:PASSWORD.
func (g team) api(who, method, path, body string) (status int, reply string, err error) {
	request, err := http.NewRequest(method, g.url+"/api/v1"+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	name, secret, given := strings.Cut(who, ":")
	if !given {
		secret = password
	}
	request.SetBasicAuth(name, secret)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func (g team) must(t *testing.T, who, method, path, body string) string {
	t.Helper()
	status, reply, err := g.api(who, method, path, body)
	if err != nil || status >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %d %s %v", method, path, status, reply, err)
	}
	return reply
}

// token gives robot a token with the scopes that the manual names.
func (g team) token(name string) (string, error) {
	_, reply, err := g.api("robot", "POST", "/users/robot/tokens",
		fmt.Sprintf(`{"name":%q,"scopes":["write:organization","write:repository","write:issue","read:user"]}`, name))
	var token struct{ SHA1 string }
	err = errors.Join(err, json.Unmarshal([]byte(reply), &token))
	return token.SHA1, err
}

// host is dim's side of the server, which it reaches at url.
func (g team) host(t *testing.T, name, url string) (*gitea.Host, gitea.Options) {
	token, err := g.token(name)
	check(t, err)
	front, err := embedded.Open(t.TempDir(), embedded.DefaultMaxPush)
	check(t, err)
	t.Cleanup(front.Close)
	options := gitea.Options{Login: gitea.Login{URL: url, Account: "robot", Token: token}, Dir: t.TempDir(), Owner: name, Epoch: "first"}
	return gitea.New(front, options), options
}

// branches asks Gitea's Git, as its API lags behind a first push.
func (g team) branches(t *testing.T, repo forge.Repo) map[string]string {
	t.Helper()
	status, _, err := g.api("boss", "GET", "/repos"+strings.TrimSuffix(repo.Path(), ".git"), "")
	if check(t, err); status == http.StatusNotFound {
		return nil
	}
	listing, err := git.Plain("/").Run(t.Context(), "ls-remote", "--heads", g.urlFor("boss")+repo.Path())
	check(t, err)
	found := map[string]string{}
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		found[fields[1]] = fields[0]
	}
	return found
}

func (g team) urlFor(name string) string {
	return strings.Replace(g.url, "://", "://"+name+":"+password+"@", 1)
}

func TestBackendGitea(t *testing.T) {
	t.Parallel()
	g := startTeam(t)
	t.Run("conformance", func(t *testing.T) {
		t.Parallel()
		host, _ := g.host(t, "conformance", g.url)
		forgeconformance.Run(t, forgeconformance.Subject{Host: host, Branches: g.branches})
	})
	t.Run("faults", func(t *testing.T) {
		t.Parallel()
		testFaults(t, g)
	})
	t.Run("scripts", func(t *testing.T) {
		t.Parallel()
		testscript.Run(t, g.scripts("testdata/gitea"))
	})
}

// scripts adds $GITEA, $ALICE (the same with her login), and:
//
//	api WHO METHOD PATH [JSON]  call $GITEA, and print the status and the reply
//	token NAME                  write a new token of robot's to the file NAME
func (g team) scripts(dir string) testscript.Params {
	params := scripts(dir)
	setup := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("GITEA", g.url)
		env.Setenv("ALICE", g.urlFor("alice"))
		return setup(env)
	}
	params.Cmds["api"] = func(ts *testscript.TestScript, negate bool, args []string) {
		status, reply, err := team{ts.Getenv("GITEA")}.api(args[0], args[1], args[2], os.Expand(strings.Join(args[3:], " "), ts.Getenv))
		ts.Check(err)
		fmt.Fprintln(ts.Stdout(), status, reply)
		if negate != (status >= http.StatusMultipleChoices) {
			ts.Fatalf("Gitea answered %d", status)
		}
	}
	params.Cmds["token"] = func(ts *testscript.TestScript, _ bool, args []string) {
		token, err := g.token(args[0])
		// As an editor on Windows saves it.
		ts.Check(errors.Join(err, os.WriteFile(ts.MkAbs(args[0]), []byte("\ufeff"+token+"\r\n"), 0o600)))
	}
	return params
}

// TestBackendGiteaOwn runs the embedded host's own scripts, unchanged, on a
// Gitea that the controller runs. GITEA_SCRIPTS names other ones.
func TestBackendGiteaOwn(t *testing.T) {
	t.Parallel()
	harness.NeedProgram(t, "gitea")
	if os.Geteuid() == 0 { // own.txtar covers root
		harness.RerunAsOrdinaryUser(t, harness.SingleID, "TestBackendGiteaOwn$")
		return
	}
	params := scripts("")
	for name := range strings.FieldsSeq(cmp.Or(os.Getenv("GITEA_SCRIPTS"), "rules")) {
		script, err := os.ReadFile(filepath.Join("testdata", name+".txtar"))
		check(t, err)
		path := filepath.Join(t.TempDir(), name+".txtar")
		check(t, os.WriteFile(path, append([]byte("exec dim forge use gitea --port 0\n"), script...), 0o644))
		params.Files = append(params.Files, path)
	}
	testscript.Run(t, params)
}
