package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"paddock/test/harness"
)

// A gitea is a server of our own on loopback, with SQLite.
type gitea struct {
	dir, address, token string
	process             *exec.Cmd
}

const giteaSettings = `WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
[security]
INSTALL_LOCK = true
[log]
LEVEL = error
[cron.update_checker]
ENABLED = false
`

// nobody runs Gitea, which refuses to run as root.
const nobody = 65534

func newGitea() (*gitea, error) {
	if _, err := exec.LookPath("gitea"); err != nil {
		return nil, errors.New("gitea is not on PATH: run `bash .ci/install bench`")
	}
	dir, err := os.MkdirTemp("", "paddock-gitea-")
	return &gitea{dir: dir}, err
}

func (g *gitea) close() error {
	if g.process != nil {
		_ = g.process.Process.Kill()
		_ = g.process.Wait()
		g.process = nil
	}
	return os.RemoveAll(g.dir)
}

// reset leaves nothing but the settings.
func (g *gitea) reset() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	g.address = listener.Addr().String()
	_, port, _ := net.SplitHostPort(g.address)
	settings := filepath.Join(g.dir, "app.ini")
	err = errors.Join(listener.Close(), g.close(), os.Mkdir(g.dir, 0o700), os.WriteFile(settings, fmt.Appendf(nil, giteaSettings, g.dir, port), 0o600))
	if os.Geteuid() == 0 {
		err = errors.Join(err, os.Chown(g.dir, nobody, nobody), os.Chown(settings, nobody, nobody))
	}
	return err
}

func (g *gitea) command(args ...string) *exec.Cmd {
	cmd := exec.Command("gitea", append(args, "-c", filepath.Join(g.dir, "app.ini"))...)
	cmd.Dir, cmd.Env = g.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + g.dir, "USER=gitea"}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (g *gitea) startAndImport(source string) error {
	process := g.command("web")
	if err := process.Start(); err != nil {
		return err
	}
	g.process = process
	if !harness.Eventually(func() bool { _, err := g.call(http.MethodGet, "version", ""); return err == nil }) {
		return errors.New("gitea did not start")
	}
	said, err := g.command("admin", "user", "create", "--admin", "--username", "bench", "--email", "bench@example.invalid",
		"--random-password", "--must-change-password=false", "--access-token", "--access-token-scopes", "all").CombinedOutput()
	_, rest, found := strings.Cut(string(said), "successfully created... ")
	if err != nil || !found {
		return errors.Join(fmt.Errorf("create Gitea's user: %s", said), err)
	}
	g.token = strings.Fields(rest)[0]
	url, err := g.createRepository("app")
	if err != nil {
		return err
	}
	return command("git", "-C", source, "push", "-q", url, "main")()
}

func (g *gitea) createRepository(name string) (string, error) {
	fullName, err := g.call(http.MethodPost, "user/repos", fmt.Sprintf(`{"name":%q,"private":true}`, name))
	return fmt.Sprintf("http://bench:%s@%s/%s.git", g.token, g.address, fullName), err
}

// call returns the full_name in the reply, if there is one.
func (g *gitea) call(method, path, body string) (string, error) {
	request, err := http.NewRequest(method, "http://"+g.address+"/api/v1/"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	if method != http.MethodGet {
		request.Header.Set("Authorization", "token "+g.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var reply struct {
		FullName string `json:"full_name"`
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || response.StatusCode >= http.StatusBadRequest {
		return "", fmt.Errorf("gitea %s: %s", path, response.Status)
	}
	return reply.FullName, nil
}
