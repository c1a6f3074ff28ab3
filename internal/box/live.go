package box

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/place/guard"
	"paddock/internal/sys/locale"
	"paddock/internal/sys/state"
	"paddock/internal/sys/tarball"
)

// Live is a running box.
type Live struct {
	node.Node
	box    driver.Box
	engine *Engine
	// passing marks a box that lasts for one command, whose boot and removal carry its Git work.
	passing bool
}

// FindLive returns the one running box that a handle means. Ids and instance
// names count alike as prefixes.
func (e *Engine) FindLive(handle string) (Live, error) {
	if strings.TrimSpace(handle) == "" {
		return Live{}, node.ErrBlankHandle
	}
	if exact, err := e.Nodes.Get(handle); err == nil {
		return e.open(exact, handle)
	}
	nodes, err := e.Nodes.List()
	if err != nil {
		return Live{}, err
	}
	var matches []node.Node
	for _, n := range nodes {
		if n.Instance == handle {
			return e.open(n, handle)
		}
		if (strings.HasPrefix(n.ID, handle) || strings.HasPrefix(n.Instance, handle)) && e.mayBeLive(n) {
			matches = append(matches, n)
		}
	}
	if len(matches) == 0 {
		return Live{}, fmt.Errorf("no box matches %q: see dabs ls, or boot one with dabs recipe --no-command", handle)
	}
	match, err := node.Only(matches, handle)
	if err != nil {
		return Live{}, err
	}
	return e.open(match, handle)
}

// mayBeLive keeps a server's silence from making a prefix mean another box.
func (e *Engine) mayBeLive(n node.Node) bool {
	state := e.stateOf(n)
	return state == StateLive || (state == StateUnknown && e.Targets.Syncs(n))
}

func (e *Engine) open(n node.Node, handle string) (Live, error) {
	if !n.MayRun() {
		return Live{}, fmt.Errorf("no box matches %q, which is a %s: see dabs ls for the boxes on it", handle, n.Kind)
	}
	box, err := e.Targets.Of(n).Open(refOf(n))
	if errors.Is(err, driver.ErrGone) {
		err = fmt.Errorf("no box matches %q, which is gone: boot a new one with dabs recipe", handle)
	}
	return Live{Node: n, box: box, engine: e}, err
}

// terminalEnv is all that a command learns of the user's variables.
func (l Live) terminalEnv() []string {
	env := locale.Env(!l.engine.Targets.Of(l.Node).Traits().HostSystem)
	for _, name := range []string{"TERM", "COLORTERM"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Run runs a command to its end; see driver.Box.
func (l Live) Run(ctx context.Context, command driver.Command, streams driver.Streams) (int, error) {
	command.Defaults = l.terminalEnv()
	if !l.passing {
		l.engine.Targets.fetchIfMoved(ctx, l.Node)
	}
	l.syncGit(ctx)
	defer l.syncGit(ctx)
	before := l.usage()
	status, err := driver.Run(ctx, l.box, command, streams)
	if !l.passing && l.engine.Targets.Syncs(l.Node) {
		guard.RunOnce(context.WithoutCancel(ctx), gitDirOf(l.Node))
	}
	if !before.Limits.IsZero() {
		l.noteLimitsMet(before)
	} else if ctx.Err() == nil && status == 128+int(syscall.SIGKILL) {
		l.suspectMemory()
	}
	return status, err
}

// CopyOut copies a file or tree of the box to the host, as cp -r would.
func (l Live) CopyOut(boxPath, hostPath string) error {
	target, err := realPath(hostPath)
	if err != nil {
		return err
	}
	return pipe(
		func(w io.Writer) error { return l.box.Archive(boxPath, w) },
		func(r io.Reader) error { return tarball.Unpack(r, target, tarball.WantsDir(hostPath)) })
}

// CopyIn copies a file or tree of the host into the box, as cp -r would.
func (l Live) CopyIn(hostPath, boxPath string) error {
	source, err := realPath(hostPath)
	if err != nil {
		return err
	}
	name := tarball.NameOf(hostPath, filepath.Base(hostPath))
	return pipe(
		func(w io.Writer) error { return tarball.Pack(w, source, name) },
		func(r io.Reader) error { return l.box.Extract(boxPath, r) })
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return state.RealPath(absolute)
}

// pipe feeds one function's output to another, and returns the first failure.
func pipe(produce func(io.Writer) error, consume func(io.Reader) error) error {
	r, w := io.Pipe()
	produced := make(chan error, 1)
	go func() {
		err := produce(w)
		w.CloseWithError(err)
		produced <- err
	}()
	err := consume(r)
	_ = r.Close()
	if failure := <-produced; failure != nil && !errors.Is(failure, io.ErrClosedPipe) {
		return failure
	}
	return err
}
