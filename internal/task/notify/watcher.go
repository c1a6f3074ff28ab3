package notify

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"paddock/internal/box"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

const watcherRole = "paddock-notifier"

// Role is the watcher's process.
func Role() userns.Role { return userns.Role{Name: watcherRole, Main: runWatcher} }

// A wakeUp says that there is a new subscription.
type wakeUp struct {
	NodesDir wire.Text
	// Env is laid over the watcher's, whose desktop or SSH agent may be of a login that has ended.
	Env []wire.Text
	// TaskEnv is the whole environment in which the task of a Subscription was started.
	Subscription wire.Text
	TaskEnv      []wire.Text
}

// watcherFile returns the path of the watcher's "lock", "sock" or "log".
func watcherFile(engine *box.Engine, extension string) string {
	return filepath.Join(filepath.Dir(engine.Nodes.Dir), "notify."+extension)
}

// environment is what the watcher, and so the user's command, keeps of this process's
// variables. It serves every later task, so it inherits no keys.
func environment(engine *box.Engine) []string {
	kept := environ.Lasting(
		"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "WSL_INTEROP", "TMUX", "TMUX_TMPDIR", "LANG", "LC_ALL",
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
		// The ways to boxes that are not native.
		"SSH_AUTH_SOCK", "KUBECONFIG", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "CONTAINER_HOST", "XDG_DATA_HOME",
	)
	// A shell in a task's tree may have put a folder of that tree on PATH.
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool {
		return !filepath.IsAbs(folder) || state.WithinAny(state.RealPathOrSame(folder), []string{engine.Dir, engine.Nodes.Dir})
	})
	return append(kept, "PATH="+strings.Join(folders, string(filepath.ListSeparator)))
}

// A watcher follows the subscriptions of one set of nodes.
type watcher struct {
	engine *box.Engine
	// deliveries are the user's commands that still run.
	deliveries sync.WaitGroup
	// finished are subscriptions that are over, although their files could not be deleted.
	finished map[string]bool
	// taskEnv has each task's environment by its subscription, and is never written to disk.
	// Its upkeep needs that to find the same tools and registries, and nothing else gets it.
	taskEnv sync.Map
}

func (w *watcher) remember(call wakeUp) {
	if call.Subscription != "" {
		w.taskEnv.Store(string(call.Subscription), wire.Strings(call.TaskEnv))
	}
}

func runWatcher(parent *wire.Conn) error {
	call, _, err := wire.Receive[wakeUp](parent)
	parent.Close()
	if err != nil {
		return err
	}
	userns.CloseInherited()
	_ = cgroup.OutliveLogout(context.Background(), os.Getpid()) // it is of use until then in any case
	engine, err := box.New(box.Config{NodesDir: string(call.NodesDir)})
	if err != nil {
		return err
	}
	w := &watcher{engine: engine, finished: map[string]bool{}}
	w.remember(call)
	defer w.deliveries.Wait()
	// Each look comes after the lock is released, and so finds a subscription
	// whose own watcher gave way to this one at the last moment.
	for len(w.subscriptions()) > 0 {
		err := w.serve()
		switch isTaken := errors.Is(err, state.ErrLocked); {
		case isTaken && callWatcher(engine, call):
			return nil
		case isTaken:
			time.Sleep(10 * time.Millisecond) // the other one is not listening yet, or no longer
		case err != nil:
			return err
		}
	}
	return nil
}

func (w *watcher) subscriptions() (paths []string) {
	ids, _ := w.engine.Nodes.IDs()
	for _, id := range ids {
		paths = append(paths, subscriptionsOf(w.engine.Nodes.Folder(id))...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return w.finished[path] })
}

// serve follows subscriptions until none is left, unless another watcher does.
func (w *watcher) serve() error {
	lock, err := state.TryLockFile(watcherFile(w.engine, "lock"))
	if err != nil {
		return err
	}
	defer lock.Unlock()
	socket := watcherFile(w.engine, "sock")
	_ = os.Remove(socket)
	listener, err := wire.Listen(socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	woken := make(chan struct{}, 1)
	go wire.Serve(listener, func(conn *wire.Conn) {
		call, _, _ := wire.Receive[wakeUp](conn)
		w.remember(call)
		for _, variable := range wire.Strings(call.Env) {
			name, value, _ := strings.Cut(variable, "=")
			_ = os.Setenv(name, value)
		}
		signal(woken)
	})
	w.followAll(woken)
	return nil
}

// signal marks a channel of capacity one, and never waits.
func signal(flag chan<- struct{}) {
	select {
	case flag <- struct{}{}:
	default:
	}
}

// followAll runs a follower for each subscription, and looks for more when it is woken.
func (w *watcher) followAll(woken <-chan struct{}) {
	followers := map[string]context.CancelFunc{}
	ended := make(chan string)
	startNew := func() {
		for _, path := range w.subscriptions() {
			if followers[path] != nil {
				continue
			}
			ctx, cancel := context.WithCancel(context.Background())
			followers[path] = cancel
			go func() {
				w.follow(ctx, path)
				ended <- path
			}()
		}
	}
	// A node may be deleted under a command that never ends, or whose server is away.
	check := time.NewTicker(2 * time.Second)
	defer check.Stop()
	startNew()
	for len(followers) > 0 {
		select {
		case <-woken:
			startNew()
		case path := <-ended:
			followers[path]()
			delete(followers, path)
			w.taskEnv.Delete(path)
			_ = os.Remove(path)
			if filetree.Exists(path) {
				w.finished[path] = true
			}
		case <-check.C:
			for path, cancel := range followers {
				if !filetree.Exists(path) {
					cancel()
				}
			}
		}
	}
}
