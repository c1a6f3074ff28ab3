// Package session keeps a detached command: its log, its status, and the clients
// that are attached to it.
//
// A client makes three files and hands them to a process that outlives it, which
// is the box's init wherever there is one. That process calls Serve. The command
// itself never has those files, so it can neither forge its status nor fill the
// disk with its log. Each is locked while it may still change.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/activity"
	"paddock/internal/guest/process"
	"paddock/internal/sys/capped"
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

// statusFormat has a fixed width, so that a status replaces another even on a full disk.
const statusFormat = "%3d\n"

// Start makes the command's files, and calls start to hand them to whoever will
// Serve them. If that fails, it leaves nothing.
func (d Detached) Start(start func(files []*os.File) error) (_ process.Process, err error) {
	if strings.Contains(d.Name, "/") {
		return nil, fmt.Errorf("%q cannot name a command: leave out the slash", d.Name)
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
	if _, err := fmt.Fprintf(files[0], statusFormat, process.Killed); err != nil {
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

// exit returns nil while the command runs.
func (d Detached) exit() (*int, error) {
	file, err := open(d.statusPath())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if isLocked(file) {
		return nil, nil
	}
	var recorded uint8
	status := process.Killed // a power cut may have left the file empty
	if _, err := fmt.Fscanln(io.LimitReader(file, 4), &recorded); err == nil {
		status = int(recorded)
	}
	return &status, nil
}

func (d Detached) State(context.Context) (process.State, error) {
	exit, err := d.exit()
	current := process.State{Running: exit == nil && err == nil, Exit: exit, Activity: activity.Activity{Phase: activity.Working}}
	log, logErr := open(d.LogPath())
	if logErr != nil {
		return current, err
	}
	defer log.Close()
	current.Running = current.Running || isLocked(log)
	if errors.Is(err, process.ErrNotFound) {
		return current, nil // older versions kept only the log
	}
	return current, err
}

func (d Detached) Wait(ctx context.Context) (int, error) {
	for {
		current, err := d.State(ctx)
		switch {
		case err != nil:
			return 0, err
		case current.Exit != nil:
			return *current.Exit, nil
		case !current.Running:
			return 0, process.ErrNoStatus
		}
		if err := pause(ctx); err != nil {
			return 0, err
		}
	}
}

func (d Detached) Log(ctx context.Context, w io.Writer, follow bool) error {
	log, err := open(d.LogPath())
	if err != nil {
		return err
	}
	defer log.Close()
	reader := capped.NewLogReader(log)
	for {
		more := follow && isLocked(log)
		if _, err := io.Copy(struct{ io.Writer }{w}, reader); err != nil || !more {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(25 * time.Millisecond):
		return nil
	}
}

func (d Detached) Watch(ctx context.Context, changed func(process.State) bool) error {
	current, err := d.State(ctx)
	if err != nil || !changed(current) || current.Exit != nil {
		return err
	}
	if _, err := d.Wait(ctx); err != nil {
		return err
	}
	return d.Watch(ctx, changed)
}
