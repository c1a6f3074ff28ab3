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
	"paddock/internal/place/privategit"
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
	// noGitSync saves the sync around each command. A box that lasts for one command
	// syncs at its boot and removal, and a persistent one shares no repository.
	noGitSync bool
}

// Find returns the one running box that a handle means. Ids and instance
// names count alike as prefixes.
func (b *Boxes) Find(handle string) (Live, error) {
	if strings.TrimSpace(handle) == "" {
		return Live{}, node.ErrBlankHandle
	}
	if exact, err := b.nodes.Get(handle); err == nil {
		return b.openNamed(exact, handle)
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
		if task, err := b.nodes.FindTask(handle); err == nil {
			return b.openNamed(task, handle)
		}
		return Live{}, fmt.Errorf("no box matches %q: see dabs ls or dabs tasks, or boot one with dabs recipe --no-command", handle)
	}
	match, err := node.Only(matches, handle)
	if err != nil {
		return Live{}, err
	}
	return b.open(match, handle)
}

// openNamed is open for a node that may be a task, whose name also means its box.
func (b *Boxes) openNamed(n node.Node, handle string) (Live, error) {
	if n.Task == nil {
		return b.open(n, handle)
	}
	if isPreparing(n) {
		return Live{}, PreparingError(n.ID)
	}
	box, found := b.nodes.BoxOf(n)
	if !found {
		return Live{}, StoppedError(n.ID)
	}
	return b.open(box, handle)
}

// mayBeLive is also true of a box on a server that does not answer. Otherwise a
// prefix would mean another box for as long as the server is down.
func (b *Boxes) mayBeLive(n node.Node) bool {
	state := b.state(n)
	return state == StateLive || (state == StateUnknown && b.targets.Syncs(n))
}

func (b *Boxes) open(n node.Node, handle string) (Live, error) {
	if !n.MayRun() {
		return Live{}, fmt.Errorf("no box matches %q, which is a %s: see dabs ls for the boxes on it", handle, n.Kind)
	}
	box, err := b.targets.Of(n).Open(refOf(n))
	if errors.Is(err, driver.ErrGone) && n.OfTask {
		err = StoppedError(n.Parent)
	} else if errors.Is(err, driver.ErrGone) {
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
	onServer := l.boxes.targets.Syncs(l.Node)
	if !l.noGitSync {
		// If the repository has moved on here, the sync must see the box's commits too.
		if onServer && !privategit.InSync(gitDirOf(l.Node)) {
			l.boxes.targets.fetchWork(ctx, []node.Node{l.Node}, fetch)
		}
		l.boxes.syncGit(ctx, l.Node)
		defer l.boxes.syncGit(ctx, l.Node)
	}
	before := l.usage()
	status, err := driver.Run(ctx, l.box, command, streams)
	if !l.noGitSync && onServer {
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

// detachedName is the name of the command that a box is booted with under --detach.
const detachedName = "detached"

// LogPath is where a detached command's output goes, for a box on this machine.
func LogPath(n node.Node) string { return refOf(n).Detached(detachedName).LogPath() }

// Detached returns the command that a box was booted with under --detach, whether or
// not the box still runs. For any other node its methods give driver.ErrNotFound.
func (t *Targets) Detached(n node.Node) driver.Process {
	return t.Of(n).Process(refOf(n), detachedName)
}

// syncGit carries Git work between a running box and the repositories that it
// shares. What fails now is tried again, at the latest when the box stops.
func (b *Boxes) syncGit(ctx context.Context, n node.Node) {
	notes, err := privategit.Sync(context.WithoutCancel(ctx), b.git, gitDirOf(n))
	b.note.each(notes)
	if err != nil {
		b.note("the box's Git work has not reached your repository yet: " + err.Error())
	}
}

// endGitAccess carries a stopped box's last Git work over, and records that it writes no more.
func (b *Boxes) endGitAccess(n node.Node) error {
	b.trust.endWrites(n)
	notes, err := privategit.End(context.Background(), b.git, gitDirOf(n))
	b.note.each(notes)
	return err
}

func (b *Boxes) state(n node.Node) State {
	if !n.MayRun() {
		return ""
	}
	switch alive, err := b.targets.Of(n).Alive(refOf(n)); {
	case err != nil:
		return StateUnknown
	case alive:
		return StateLive
	case n.Kind == node.Damaged:
		return ""
	}
	return StateGone
}
