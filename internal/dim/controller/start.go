package controller

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/state"
)

const answerTimeout = drainTime + 10*time.Second

// ensure leaves a controller of this build running.
func ensure(ctx context.Context, paths Paths) error {
	if err := paths.check(); err != nil {
		return err
	}
	lock, err := state.LockFile(paths.lock("controller-start"))
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if err := paths.checkListening(); err != nil && running(paths) {
		return err
	}
	// One that holds its lock but does not answer is starting or stopping.
	answers := false
	err = await(ctx, paths, func() (bool, error) {
		_, err := ControllerStatus.try(ctx, paths, None{})
		if errors.Is(err, errStale) {
			askToStop(ctx, paths)
		}
		answers = err == nil
		return answers || !running(paths), nil
	})
	if err != nil || answers {
		return err
	}
	return start(ctx, paths)
}

// Stop ends the controller, if one runs, and waits until it has gone.
func Stop(ctx context.Context) error {
	paths, err := hostPaths()
	if _, missing := os.Stat(paths.lock("controller")); err != nil || missing != nil {
		return err
	}
	lock, err := state.LockFile(paths.lock("controller-start"))
	if err != nil {
		return err
	}
	defer lock.Unlock()
	known := listeningAt(paths.Root)
	paths.AdminSocket, paths.WorkspaceSocket = known.AdminSocket, known.WorkspaceSocket
	if !running(paths) {
		return os.RemoveAll(listeningPath(paths.Root))
	}
	if err := paths.checkListening(); err != nil {
		return err
	}
	stopped, err := stopAndLock(ctx, paths)
	if err == nil {
		stopped.Unlock()
	}
	return err
}

// stopAndLock ends any controller, and takes the lock that it had.
func stopAndLock(ctx context.Context, paths Paths) (lock *state.Lock, err error) {
	err = await(ctx, paths, func() (bool, error) {
		askToStop(ctx, paths)
		lock, _ = state.TryLockFile(paths.lock("controller"))
		return lock != nil, nil
	})
	return lock, err
}

// askToStop names no build, so that a controller of any build obeys. Its callers
// watch the lock to learn whether it did.
func askToStop(ctx context.Context, paths Paths) {
	_, _ = exchange[None, None](ctx, endpoint{socket: paths.AdminSocket, header: http.Header{}}, http.MethodPost, string(controllerStop), None{})
}

func running(paths Paths) bool {
	lock, err := state.TryLockFile(paths.lock("controller"))
	if err == nil {
		lock.Unlock()
	}
	return errors.Is(err, state.ErrLocked)
}

func await(ctx context.Context, paths Paths, done func() (bool, error)) error {
	for began := time.Now(); time.Since(began) < answerTimeout && ctx.Err() == nil; time.Sleep(time.Millisecond + time.Since(began)/20) {
		if ok, err := done(); ok || err != nil {
			return err
		}
	}
	return errors.Join(ctx.Err(), fmt.Errorf("the controller of %s does not answer at %s: see %s, or end the `dim controller serve` that was started by hand",
		paths.Root, paths.AdminSocket, paths.Log()))
}

func start(ctx context.Context, paths Paths) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	_ = os.Rename(paths.Log(), paths.Log()+".old")
	output, err := os.OpenFile(paths.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, state.FileMode)
	if err != nil {
		return err
	}
	defer output.Close()
	argv := []string{self, "controller", "serve", "--socket", absolute(paths.WorkspaceSocket), "--admin-socket", absolute(paths.AdminSocket)}
	started := cgroup.NeedsScope() && launch(ctx, paths, output, inScope(argv)) == nil
	if !started {
		if err := launch(ctx, paths, output, argv); err != nil {
			return err
		}
	}
	if note, wanted := ctx.Value(noteKey{}).(func(string)); wanted {
		if err := cgroup.CheckLogout(); err != nil {
			note("the controller and its CI runs will stop at your last logout, because " + err.Error())
		}
	}
	return nil
}

type noteKey struct{}

// WithNotes has note called with what the user should know of a call under the
// returned context: its progress, or the limits of a controller that it has had to start.
func WithNotes(ctx context.Context, note func(message string)) context.Context {
	return context.WithValue(ctx, noteKey{}, note)
}

// inScope moves a command out of the login session, whose end could kill it.
func inScope(argv []string) []string {
	prefix := []string{"systemd-run"}
	if uid := os.Geteuid(); uid != 0 {
		// A shell such as su's was not told where the user's manager is.
		prefix = []string{"env", fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", uid), "systemd-run", "--user"}
	}
	// Systemd's default limit on tasks would be taken for the user's own, and lower the ceiling of CI runs.
	options := []string{"--scope", "--quiet", "--collect", "--property=TasksMax=infinity", "--description=dim controller", "--"}
	return slices.Concat(prefix, options, argv)
}

// environment is what a controller keeps of the variables of the command that
// starts it. It serves every later command, so it must inherit nothing else. The list
// is also in docs/projects.md.
func environment(paths Paths) []string {
	kept := environ.Lasting(
		// The way to registries, Gitea and certificate authorities.
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
		// Registry logins, container engines, and the bus over which limits are set.
		"DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "DOCKER_HOST", "DOCKER_CONTEXT", "DBUS_SESSION_BUS_ADDRESS",
		// The controller's own settings.
		"DIM_GITEA_HOST", "DIM_GITEA_PORT", "DIM_GITEA_ADMIN_USERNAME", "DIM_GITEA_ADMIN_PASSWORD", "DIM_GIT_USERNAME", "DIM_GIT_TOKEN",
		"DIM_ADMIN_CONTROLLER_SOCKET", "DIM_CONTROLLER_SOCKET", "DIM_MAX_PUSH_SIZE", "DIM_EXTERNAL_URL_CONFIG", "DIM_CLOUDFLARE_API_BASE",
	)
	return append(kept, "DIM_STATE_ROOT="+paths.Root)
}

func launch(ctx context.Context, paths Paths, output *os.File, argv []string) error {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr = "/", output
	cmd.Env = environment(paths)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// The controller must not keep the pipes and locks of whoever ran us.
	_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the controller: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return await(ctx, paths, func() (bool, error) {
		select {
		case <-exited:
			// One that was started by hand or as a service may have come first, and will do.
			if !running(paths) {
				said, _ := os.ReadFile(paths.Log())
				return false, fmt.Errorf("the controller did not start: %s", strings.TrimPrefix(strings.TrimSpace(string(said)), "dim: "))
			}
		default:
		}
		_, err := ControllerStatus.try(ctx, paths, None{})
		return err == nil, nil
	})
}
