// Package session keeps a detached command: its log, its status, its screen, and the
// clients that are attached to it.
//
// A client makes three files and hands them to a process that outlives it, which
// is the box's init wherever there is one. That process calls Serve. The command
// itself never has those files, so it can neither forge its status nor fill the
// disk with its log. Each is locked while it may still change.
package session

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/activity"
	"paddock/internal/guest/process"
	"paddock/internal/sys/state"
	"paddock/internal/sys/wire"
)

// A Detached command is a process.Process that is found by its files, so it needs
// neither the client that started it nor a running box.
type Detached struct {
	Name string
	// Dir holds its status and its socket. No box may see this folder.
	Dir string
	// LogDir holds its log; empty is Dir. A box may be able to write there.
	LogDir string
}

// LogPath is the file that holds the command's output.
func (d Detached) LogPath() string { return filepath.Join(cmp.Or(d.LogDir, d.Dir), d.Name+".log") }

func (d Detached) statusPath() string { return filepath.Join(d.Dir, d.Name+".status") }
func (d Detached) socketPath() string { return filepath.Join(d.Dir, d.Name+".session") }

// Start makes the command's files, and calls start to hand them to whoever will
// Serve them. If that fails, it leaves nothing.
func (d Detached) Start(command process.Command, start func(files []*os.File) error) (_ process.Process, err error) {
	if strings.Contains(d.Name, "/") {
		return nil, fmt.Errorf("%q cannot name a command: leave out the slash", d.Name)
	}
	if command.Signs != nil {
		if err := command.Signs.Check(); err != nil {
			return nil, err
		}
	}
	var files []*os.File
	defer func() {
		for _, file := range files {
			if err != nil {
				_ = os.Remove(file.Name())
			}
			_ = file.Close()
		}
	}()
	for _, path := range []string{d.statusPath(), d.LogPath()} {
		file, err := createLocked(path)
		if errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("the box has had a command named %q: choose another name", d.Name)
		}
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	// This stands if the box ends first, and leaves nobody to record a status.
	if err := writeExit(files[0], process.Killed); err != nil {
		return nil, err
	}
	first := record{Activity: activity.Activity{Phase: activity.Working, Since: time.Now()}, HasTerminal: command.Terminal != nil}
	if err := writeRecord(files[0], first); err != nil {
		return nil, err
	}
	listener, err := wire.Listen(d.socketPath())
	if err != nil {
		return nil, err
	}
	files = append(files, listener)
	if err := start(files); err != nil {
		return nil, err
	}
	return d, nil
}

// createLocked returns a new file that is locked for as long as any process has it open.
func createLocked(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, state.FileMode)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// isLocked reports whether the session may still write to a file.
func isLocked(file *os.File) bool {
	return errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// open refuses all but a regular file. A box could put a link to one of the host's
// files in its place, or a pipe that would keep us waiting.
func open(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, process.ErrNotFound
	}
	if err != nil && !errors.Is(err, unix.ELOOP) {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, fmt.Errorf("%s was replaced by something that is not a file, so it is not read", path)
	}
	return file, nil
}
