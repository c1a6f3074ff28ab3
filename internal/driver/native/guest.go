//go:build linux

package native

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/net/gateway"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// In a container that an engine made, this binary is process 1 too: a guest. It
// finds its namespaces and mounts ready, and from then on works as init does.
const (
	// GuestProgram is where the engine must mount this binary, and run it from.
	GuestProgram = "/.paddock/init"
	// GuestSocket is where it must mount a socket that leads to Adopt.
	GuestSocket = "/.paddock/boot.sock"
)

// A guestPlan comes with the lock file, the listener, and a pipe to hold until the end.
type guestPlan struct {
	Plan plan
	User string
	// Folders has the inode of each of the plan's binds, or 0 if that is not to be checked.
	Folders []uint64
}

func runGuest(none *wire.Conn) error {
	none.Close()
	resetSignals()
	parent, err := wire.Dial(GuestSocket)
	if err != nil {
		return fmt.Errorf("%w; the engine must run on this machine, not in a VM", err)
	}
	given, files, err := wire.Receive[guestPlan](parent)
	if err != nil {
		return err
	}
	defer wire.CloseAll(files)
	if err := holdByte(files[0], initByte); err != nil {
		return err
	}
	s := &server{plan: given.Plan}
	handover, err := s.moveIn(given)
	return s.serveParent(parent, files[1], handover, err)
}

// moveIn is setUp for a guest.
func (s *server) moveIn(given guestPlan) (handover []*os.File, err error) {
	for i, b := range s.plan.Binds {
		var stat unix.Stat_t
		if inode := given.Folders[i]; inode != 0 && (unix.Stat(string(b.Target), &stat) != nil || stat.Ino != inode) {
			return nil, fmt.Errorf("mount %s: the engine mounted another folder, so the path changed meanwhile: try again", b.Source)
		}
	}
	captured, err := gateway.Capture(s.plan.Network, false)
	if err != nil {
		return nil, err
	}
	// The engine's filter stands in for ours, which would need CAP_SYS_ADMIN.
	if s.spawner, err = startSpawner(dropCapabilities); err != nil {
		return nil, err
	}
	unix.Umask(0)
	defer unix.Umask(0o022)
	if err := s.plan.furnish(given.User); err != nil {
		return nil, err
	}
	if err := s.plan.settleTrust(); err != nil {
		return nil, err
	}
	for _, path := range convert[string](s.plan.Sockets) {
		if s.plan.inMount(path) {
			return nil, fmt.Errorf("on an engine, the socket %s cannot lie in a mount: choose another path", path)
		}
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		_ = unix.Unlink(path)
		listener, err := wire.Listen(path)
		if err != nil {
			return nil, err
		}
		handover = append(handover, listener)
	}
	return append(handover, captured...), s.seal()
}

func (p *plan) inMount(path string) bool {
	return slices.ContainsFunc(p.Binds, func(b bind) bool { return state.Within(path, string(b.Target)) })
}

// furnish settles the account, and writes what the scaffolds would have shown.
func (p *plan) furnish(user string) error {
	var owner *userns.Owner
	if slices.ContainsFunc(p.Binds, func(b bind) bool { return !b.ReadOnly && b.Source != "" }) {
		var stat unix.Stat_t
		if err := unix.Stat(GuestSocket, &stat); err != nil {
			return err
		}
		owner = &userns.Owner{UID: int(stat.Uid), GID: int(stat.Gid)}
	}
	before := boxAccounts()
	after, found, err := before.Settle(user, owner)
	if err != nil {
		return err
	}
	p.Account = accountFrom(found)
	if original, err := before.Find(user); err == nil && original.Owner != found.Owner && found.Home != "/" {
		p.handOver(found.Home)
	}
	for _, e := range slices.Concat(p.Above, changedFiles(before, after)) {
		if err := p.put(e); err != nil {
			return fmt.Errorf("prepare %s in the box: %w", e.Path, err)
		}
	}
	for _, e := range append(p.homeEntries(), p.Below...) {
		if _, err := os.Lstat(string(e.Path)); err == nil && !e.Mode.IsDir() {
			continue
		}
		if err := p.put(e); err != nil {
			return fmt.Errorf("prepare %s in the box: %w", e.Path, err)
		}
	}
	return nil
}

// handOver gives a tree of the image to the box's user, whose IDs have changed.
func (p *plan) handOver(tree string) {
	_ = filepath.WalkDir(tree, func(path string, found fs.DirEntry, err error) error {
		if err == nil && onRootMount(path) {
			_ = os.Lchown(path, p.Account.UID, p.Account.GID)
		} else if err == nil && found.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
}

// put writes an entry. Folders that exist stay as they are, and so do mounts.
func (p *plan) put(e entry) error {
	path := string(e.Path)
	if path == "" || p.inMount(path) && path != string(p.Workdir) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	switch {
	case e.Mode&fs.ModeSymlink != 0:
		_ = os.Remove(path)
		return os.Symlink(string(e.Content), path)
	case !e.Mode.IsDir():
		return os.WriteFile(path, []byte(e.Content), e.Mode)
	}
	err := os.Mkdir(path, e.Mode)
	// The engine makes the folders above a mount, as root.
	aboveMount := onRootMount(path) && path != "/" && slices.ContainsFunc(p.Binds, func(b bind) bool { return state.Within(string(b.Target), path) })
	if e.UsersOwn && (err == nil || aboveMount) {
		return os.Lchown(path, p.Account.UID, p.Account.GID)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// dropCapabilities is confineThread without the filter.
func dropCapabilities() error { return cmp.Or(limitCapabilities(), shedCapabilities()) }

// createAs makes owner the owner of the files that this goroutine goes on to
// create. Only in a guest is init someone else.
func createAs(owner userns.Owner) error {
	if owner.UID == os.Geteuid() {
		return nil
	}
	runtime.LockOSThread() // for good: the thread ends with the goroutine
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	// The change takes away capabilities over files, which the last call restores.
	return cmp.Or(unix.Capget(&header, &sets[0]), unix.Setfsgid(owner.GID), unix.Setfsuid(owner.UID), unix.Capset(&header, &sets[0]))
}
