package gitea

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

const (
	ownAccount   = "dim"
	startTimeout = 2 * time.Minute
	restartPause = 2 * time.Second
	portTimeout  = 3 * time.Second
	// Gitea does not run as root, so root runs it as nobody. That account cannot
	// enter the state root, and sees the server's folder at rootlessHome instead.
	nobody       = 65534
	rootlessHome = "/var/tmp"
)

const firstSettings = `APP_NAME = dim
[server]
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
SECRET_KEY = %s
[service]
DISABLE_REGISTRATION = true
REQUIRE_SIGNIN_VIEW = true
[openid]
ENABLE_OPENID_SIGNIN = false
[actions]
ENABLED = false
[log]
LEVEL = warn
[cron.update_checker]
ENABLED = false
`

// A Server is a Gitea of dim's own, on loopback.
type Server struct {
	Program string `json:"program"`
	Port    int    `json:"port"`
	Dir     string `json:"-"`
}

func (s Server) URL() string { return "http://" + s.address() }

func (s Server) address() string { return "127.0.0.1:" + strconv.Itoa(s.Port) }

// Log is where the server's latest run writes.
func (s Server) Log() string { return s.Dir + ".log" }

// configure writes the settings once. After that they are the user's to edit,
// apart from the port.
func (s Server) configure() error {
	path := filepath.Join(s.Dir, "app.ini")
	settings, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		settings, err = fmt.Appendf(nil, firstSettings, rand.Text()), nil
	}
	if err != nil {
		return err
	}
	settings = regexp.MustCompile(`(?m)^HTTP_PORT\s*=.*`).ReplaceAll(settings, fmt.Appendf(nil, "HTTP_PORT = %d", s.Port))
	// Gitea saves the folder here, where it would outlast a move of the state root.
	settings = regexp.MustCompile(`(?m)^WORK_PATH\s*=.*\n`).ReplaceAll(settings, nil)
	if err := state.WriteFile(path, settings); err != nil || os.Geteuid() != 0 {
		return err
	}
	if err := os.Lchown(s.Dir, nobody, nobody); err != nil {
		return err
	}
	return os.Lchown(path, nobody, nobody)
}

// run runs the program and waits for it. It is killed if this process dies.
func (s Server) run(ctx context.Context, stdout, stderr io.Writer, args ...string) error {
	home, attributes := s.Dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if os.Geteuid() == 0 {
		home, attributes.Credential = rootlessHome, &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	cmd := exec.CommandContext(ctx, s.Program, append([]string{"--work-path", home, "--config", filepath.Join(home, "app.ini")}, args...)...)
	cmd.Dir, cmd.SysProcAttr, cmd.WaitDelay = home, attributes, 10*time.Second
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "USER=gitea"}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Stdout, cmd.Stderr = stdout, stderr
	ended := make(chan error)
	go func() {
		// The thread stays locked, so it ends with this goroutine, and its mount namespace with it.
		runtime.LockOSThread()
		if home != s.Dir {
			if err := bindPrivately(s.Dir, home); err != nil {
				ended <- fmt.Errorf("root needs a mount namespace to run Gitea as nobody (%w): run dim as an ordinary user, or give --url", err)
				return
			}
		}
		ended <- cmd.Run()
	}()
	return <-ended
}

func bindPrivately(dir, target string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return err
	}
	return unix.Mount(dir, target, "", unix.MS_BIND, "")
}

// checkPortIsFree fails if another program listens on the port, since that would be sent the token.
func (s Server) checkPortIsFree() error {
	probe, err := net.Listen("tcp", s.address())
	// The Gitea of a killed controller may still be on its way out.
	for began := time.Now(); errors.Is(err, unix.EADDRINUSE) && time.Since(began) < portTimeout; {
		time.Sleep(20 * time.Millisecond)
		probe, err = net.Listen("tcp", s.address())
	}
	if err != nil {
		return refusal.New("start Gitea: %w; free the port, or run `dim forge use gitea --port N`", err)
	}
	return probe.Close()
}

// serve runs the server, and calls up once it answers.
func (s Server) serve(ctx context.Context, up func()) error {
	if err := s.checkPortIsFree(); err != nil {
		return err
	}
	if err := s.configure(); err != nil {
		return err
	}
	_ = os.Rename(s.Log(), s.Log()+".old")
	output, err := os.OpenFile(s.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, state.FileMode)
	if err != nil {
		return err
	}
	defer output.Close()
	ended := make(chan error, 1)
	go func() { ended <- s.run(ctx, output, output, "web") }()
	for waiting := time.Tick(50 * time.Millisecond); ; {
		select {
		case err := <-ended:
			return errors.Join(fmt.Errorf("%s has stopped: see %s", s.Program, s.Log()), err)
		case <-waiting:
			_, err := get[none](ctx, Login{URL: s.URL()}, "/version")
			if _, refused := errors.AsType[*Error](err); err == nil || refused {
				waiting = nil
				up()
			}
		}
	}
}

// A Supervisor keeps a Server running.
type Supervisor struct {
	Server
	stop context.CancelFunc
	done chan struct{}

	mu      sync.Mutex
	up      bool
	failure error // of the latest attempt, if it never answered
}

// Supervise starts the server in the background, and again whenever it ends.
func (s Server) Supervise() *Supervisor {
	ctx, stop := context.WithCancel(context.Background())
	v := &Supervisor{Server: s, stop: stop, done: make(chan struct{})}
	go func() {
		defer close(v.done)
		for pause := restartPause; ctx.Err() == nil; pause = min(2*pause, time.Minute) {
			err := s.serve(ctx, func() {
				v.mu.Lock()
				defer v.mu.Unlock()
				v.up, v.failure, pause = true, nil, restartPause
			})
			v.mu.Lock()
			if !v.up || ctx.Err() != nil {
				v.failure = err
			}
			v.up = false
			v.mu.Unlock()
			select {
			case <-ctx.Done():
			case <-time.After(pause):
				log.Printf("%q", err)
			}
		}
	}()
	return v
}

// Ready waits until the server answers, unless it has failed to start.
func (v *Supervisor) Ready(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < startTimeout && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		v.mu.Lock()
		up, failure := v.up, v.failure
		v.mu.Unlock()
		if up || failure != nil {
			return failure
		}
	}
	return errors.Join(ctx.Err(), fmt.Errorf("no answer from Gitea at %s: see %s", v.URL(), v.Log()))
}

// Stop ends the server, and waits until it has gone.
func (v *Supervisor) Stop() {
	v.stop()
	<-v.done
}

// SignUp returns a login for dim, which is token if that still works.
func (v *Supervisor) SignUp(ctx context.Context, token string) (Login, error) {
	login := Login{v.URL(), ownAccount, token}
	if err := v.Ready(ctx); err != nil {
		return login, err
	}
	if account, _, err := login.Identify(ctx); err == nil && account == ownAccount {
		return login, nil
	}
	admin := func(args ...string) (string, error) {
		var stdout, stderr strings.Builder
		if err := v.run(ctx, &stdout, &stderr, append([]string{"admin", "user"}, args...)...); err != nil {
			return "", fmt.Errorf("gitea admin user %s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
		}
		said := strings.TrimSpace(stdout.String())
		return said[strings.LastIndexByte(said, '\n')+1:], nil
	}
	// The account may exist from before. If it does not, the next step fails too.
	_, createErr := admin("create", "--admin", "--username", ownAccount, "--email", "dim@dim.invalid", "--random-password", "--must-change-password=false")
	token, err := admin("generate-access-token", "--username", ownAccount, "--token-name", "dim-"+rand.Text()[:8], "--scopes", "all", "--raw")
	if err != nil {
		return login, errors.Join(createErr, err)
	}
	login.Token = token
	return login, nil
}

// EnsureAdmin gives the person on the host a login to Gitea's pages.
func (l Login) EnsureAdmin(ctx context.Context, name, password string) error {
	type account struct {
		Name       string `json:"username"`
		LoginName  string `json:"login_name"`
		Email      string `json:"email"`
		Password   string `json:"password,omitempty"`
		MustChange bool   `json:"must_change_password"`
		Admin      bool   `json:"admin"`
	}
	if _, err := get[User](ctx, l, "/users/"+name); !IsMissing(err) {
		return err
	}
	wanted := account{name, name, name + "@dim.invalid", password, false, true}
	if err := send(ctx, l, http.MethodPost, "/admin/users", wanted); err != nil {
		return err
	}
	wanted.Password = ""
	return send(ctx, l, http.MethodPatch, "/admin/users/"+name, wanted)
}
