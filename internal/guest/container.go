//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/accounts"
	"paddock/internal/guest/rootfs"
	"paddock/internal/guest/spawn"
	"paddock/internal/net/gateway"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// In a container that an engine made, init finds its namespaces and mounts ready.
// It writes the files that the scaffolds would have held, and then serves as anywhere else.
const (
	// ContainerProgram is where the engine must mount this binary, and run it from.
	ContainerProgram = "/.paddock/init"
	// ContainerSocket is where it must mount a socket that leads to the process that boots the box.
	ContainerSocket = "/.paddock/boot.sock"
)

func runInContainer(none *wire.Conn) error {
	none.Close()
	spawn.ResetSignals()
	parent, err := wire.Dial(ContainerSocket)
	if err != nil {
		return fmt.Errorf("%w; the engine must run on this machine, not in a VM", err)
	}
	s, err := receiveConfig(parent)
	if err != nil {
		return err
	}
	defer wire.CloseAll(s.extra) // a pipe, whose end tells the supervisor of ours
	forSupervisor, err := s.setUpContainer()
	return s.serveParent(parent, forSupervisor, err)
}

// setUpContainer completes the container, and returns the files for its supervisor.
func (s *server) setUpContainer() (forSupervisor []*os.File, err error) {
	for i, b := range s.config.Binds {
		var stat unix.Stat_t
		if inode := s.config.Inodes[i]; inode != 0 && (unix.Stat(string(b.Target), &stat) != nil || stat.Ino != inode) {
			return nil, fmt.Errorf("mount %s: the engine mounted another folder, so the path changed meanwhile: try again", b.Source)
		}
	}
	captured, err := gateway.Capture(s.config.Network, false)
	if err != nil {
		return nil, err
	}
	// The engine's filter takes the place of ours, which would need CAP_SYS_ADMIN.
	s.spawner, err = spawn.New(dropCapabilities)
	if err != nil {
		return nil, err
	}
	unix.Umask(0)
	defer unix.Umask(0o022)
	if err := s.config.writeEntries(); err != nil {
		return nil, err
	}
	if err := s.config.installCertificates(nil); err != nil {
		return nil, err
	}
	for _, path := range wire.Strings(s.config.Sockets) {
		if s.config.InMount(path) {
			return nil, fmt.Errorf("on an engine, the socket %s cannot lie in a mount: choose another path", path)
		}
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		_ = unix.Unlink(path)
		listener, err := wire.Listen(path)
		if err != nil {
			return nil, err
		}
		forSupervisor = append(forSupervisor, listener)
	}
	return append(forSupervisor, captured...), s.seal()
}

// writeEntries chooses the box's account, and writes the configuration's entries into the container.
func (p *Config) writeEntries() error {
	var owner *userns.Owner
	if slices.ContainsFunc(p.Binds, func(b rootfs.Bind) bool { return !b.ReadOnly && b.Source != "" }) {
		var stat unix.Stat_t
		if err := unix.Stat(ContainerSocket, &stat); err != nil {
			return err
		}
		owner = &userns.Owner{UID: int(stat.Uid), GID: int(stat.Gid)}
	}
	before := accounts.ReadOwn()
	after, found, err := before.Assign(p.User, owner)
	if err != nil {
		return err
	}
	p.Account = found
	if original, err := before.Find(p.User); err == nil && original.Owner != found.Owner && found.Home != "/" {
		p.giveToUser(found.Home)
	}
	for _, e := range slices.Concat(p.Above, AccountFiles(before, after)) {
		if err := p.put(e); err != nil {
			return fmt.Errorf("prepare %s in the box: %w", e.Path, err)
		}
	}
	for _, e := range append(p.HomeEntries(), p.Below...) {
		if _, err := os.Lstat(string(e.Path)); err == nil && !e.Mode.IsDir() {
			continue
		}
		if err := p.put(e); err != nil {
			return fmt.Errorf("prepare %s in the box: %w", e.Path, err)
		}
	}
	return nil
}

// giveToUser gives a tree of the image to the box's user, whose IDs have changed.
func (p *Config) giveToUser(tree string) {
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
func (p *Config) put(e rootfs.Entry) error {
	path := string(e.Path)
	if path == "" || p.InMount(path) && path != string(p.Workdir) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	switch {
	case e.Mode&fs.ModeSymlink != 0:
		return replaceLink(path, string(e.Content))
	case !e.Mode.IsDir():
		return os.WriteFile(path, []byte(e.Content), e.Mode)
	}
	err := os.Mkdir(path, e.Mode)
	// The engine makes the folders above a mount, as root.
	aboveMount := onRootMount(path) && path != "/" && slices.ContainsFunc(p.Binds, func(b rootfs.Bind) bool { return state.Within(string(b.Target), path) })
	if e.UsersOwn && (err == nil || aboveMount) {
		return os.Lchown(path, p.Account.UID, p.Account.GID)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// createAs makes owner the owner of the files that this goroutine goes on to
// create. Only in a container is init someone else.
func createAs(owner userns.Owner) error {
	if owner.UID == os.Geteuid() {
		return nil
	}
	runtime.LockOSThread() // for good: the thread ends with the goroutine
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	if err := unix.Setfsgid(owner.GID); err != nil {
		return err
	}
	if err := unix.Setfsuid(owner.UID); err != nil {
		return err
	}
	// That change took away the capabilities over files.
	return unix.Capset(&header, &sets[0])
}

// AccountFiles lists those of /etc/passwd and /etc/group that differ.
func AccountFiles(before, after accounts.Files) (files []rootfs.Entry) {
	if after.Passwd != before.Passwd {
		files = append(files, rootfs.File("/etc/passwd", after.Passwd))
	}
	if after.Group != before.Group {
		files = append(files, rootfs.File("/etc/group", after.Group))
	}
	return files
}

// ContainerCapabilities are what a container's init needs: those that its commands keep, and
// two with which it captures the network.
func ContainerCapabilities() []string {
	return []string{
		"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "SETPCAP", "NET_BIND_SERVICE", "SYS_CHROOT", "AUDIT_WRITE", "SETFCAP",
		"NET_ADMIN", "NET_RAW",
	}
}
