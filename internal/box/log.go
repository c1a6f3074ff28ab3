package box

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/sys/capped"
)

// LogPath is where a detached command's output goes.
func LogPath(n node.Node) string { return filepath.Join(n.Path(node.Tmp), "detached.log") }

func (l Live) startLogged(argv []string) error {
	log, err := capped.CreateLog(LogPath(l.Node))
	if err != nil {
		return err
	}
	defer log.Close()
	return l.box.Start(driver.Command{Argv: argv, Defaults: l.terminalEnv()}, log)
}

// A Log is the output of a detached command.
type Log struct{ file *os.File }

// OpenLog opens a node's log, which the caller must close.
func OpenLog(n node.Node) (Log, error) {
	// A box that mounts its tmp space could put a link or a pipe there.
	file, err := os.OpenFile(LogPath(n), os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s has no log: only a box booted with --detach has one", n.ID)
	}
	return Log{file}, err
}

// Close releases the log.
func (l Log) Close() { _ = l.file.Close() }

// Growing reports whether the command, or a job of it, is still running.
func (l Log) Growing() bool { return capped.IsGrowing(l.file) }

// Copy writes the log so far or, if following, until the command ends.
func (l Log) Copy(ctx context.Context, w io.Writer, follow bool) error {
	return capped.CopyLog(ctx, w, l.file, follow)
}

// A logServer is a target that keeps the logs of its boxes on another machine.
type logServer interface {
	Log(ctx context.Context, ref driver.Ref, w io.Writer, follow bool) error
	IsLogging(ctx context.Context, ref driver.Ref) (bool, error)
}

// CopyLog writes a detached command's output so far or, if following, until it ends.
func (e *Engine) CopyLog(ctx context.Context, n node.Node, w io.Writer, follow bool) error {
	if server, holds := e.Targets.holder(n); holds {
		return server.(logServer).Log(ctx, refOf(n), w, follow)
	}
	log, err := OpenLog(n)
	if err != nil {
		return err
	}
	defer log.Close()
	return log.Copy(ctx, w, follow)
}

// IsLogging reports whether a detached command still runs. It fails for a node that has none.
func (e *Engine) IsLogging(ctx context.Context, n node.Node) (bool, error) {
	if server, holds := e.Targets.holder(n); holds {
		return server.(logServer).IsLogging(ctx, refOf(n))
	}
	log, err := OpenLog(n)
	if err != nil {
		return false, err
	}
	defer log.Close()
	return log.Growing(), nil
}
