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
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/guard"
	"paddock/internal/sys/locale"
	"paddock/internal/sys/state"
	"paddock/internal/sys/tarball"
)

// Boxes finds, asks and stops the boxes that exist.
type Boxes struct {
	nodes    node.Store
	git      gitrepo.Store
	targets  *Targets
	trust    *Trust
	remedies *Remedies
	note     notifier
}

// Live is a running box.
type Live struct {
	node.Node
	box   driver.Box
	boxes *Boxes
	// passing marks a box that lasts for one command, whose boot and removal carry its Git work.
	passing bool
}

// Find returns the one running box that a handle means. Ids and instance
// names count alike as prefixes.
func (b *Boxes) Find(handle string) (Live, error) {
	if strings.TrimSpace(handle) == "" {
		return Live{}, node.ErrBlankHandle
	}
	if exact, err := b.nodes.Get(handle); err == nil {
		return b.open(exact, handle)
	}
	nodes, err := b.nodes.List()
	if err != nil {
		return Live{}, err
	}
	var matches []node.Node
	for _, n := range nodes {
		if n.Instance == handle {
			return b.open(n, handle)
		}
		if (strings.HasPrefix(n.ID, handle) || strings.HasPrefix(n.Instance, handle)) && b.mayBeLive(n) {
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
	return b.open(match, handle)
}

// mayBeLive keeps a server's silence from making a prefix mean another box.
func (b *Boxes) mayBeLive(n node.Node) bool {
	state := b.state(n)
	return state == StateLive || (state == StateUnknown && b.targets.Syncs(n))
}

func (b *Boxes) open(n node.Node, handle string) (Live, error) {
	if !n.MayRun() {
		return Live{}, fmt.Errorf("no box matches %q, which is a %s: see dabs ls for the boxes on it", handle, n.Kind)
	}
	box, err := b.targets.Of(n).Open(refOf(n))
	if errors.Is(err, driver.ErrGone) {
		err = fmt.Errorf("no box matches %q, which is gone: boot a new one with dabs recipe", handle)
	}
	return Live{Node: n, box: box, boxes: b}, err
}

// terminalEnv is all that a command learns of the user's variables.
func (l Live) terminalEnv() []string {
	env := locale.Env(!l.boxes.targets.Of(l.Node).Traits().HostSystem)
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
		l.boxes.targets.fetchIfMoved(ctx, l.Node)
	}
	l.syncGit(ctx)
	defer l.syncGit(ctx)
	before := l.usage()
	status, err := driver.Run(ctx, l.box, command, streams)
	if !l.passing && l.boxes.targets.Syncs(l.Node) {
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
