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
	"time"

	"github.com/google/renameio/v2"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/sys/state"
)

// An ending is how a task stood when its last box was stopped.
type ending struct {
	Version  state.Version `json:"version"`
	Instance string        `json:"instance"` // of that box
	Standing
}

func endingPath(n node.Node) string { return filepath.Join(taskDir(n), "ending.json") }

// readEnding gives a bare stop if there is none.
func readEnding(n node.Node) ending {
	last, _ := state.ReadJSON[ending](endingPath(n))
	last.Status = Stopped
	return last
}

// keptLogPath is where a box's log stays when the box has gone. The names sort by age.
func keptLogPath(box node.Node) string {
	return filepath.Join(taskDir(box), box.Created.Format("20060102T150405.000000000")+logSuffix)
}

const logSuffix = ".log"

// endCommand stops a task's box gently, so that an agent can save its conversation,
// and keeps its status and its log with the task. It can be repeated after a crash.
// A failure to keep them, as on a full disk, must not prevent the removal that follows.
func (b *Boxes) endCommand(box node.Node) {
	ctx, process := context.Background(), b.targets.Detached(box)
	current, err := process.State(ctx)
	if err != nil {
		return // it never started, is kept already, or cannot be reached
	}
	live := b.state(box) == StateLive
	if readEnding(box).Instance != box.Instance {
		last := ending{Instance: box.Instance, Standing: StandingOf(current).stopped()}
		if live {
			last.Since = time.Now()
		}
		b.warnUnkept(box, "status", state.WriteJSONUnsynced(endingPath(box), last))
	}
	if live && b.targets.Syncs(box) {
		// The rest of the box must stay up: in a cluster it serves our connection, and has the log.
		endGently(ctx, process)
		b.warnUnkept(box, "ledger", b.keepLedger(box))
	} else if live && current.Running {
		_ = b.Stop(ctx, box) // the removal tries again, and reports
	}
	if err := keepLog(ctx, box, process); !errors.Is(err, driver.ErrNotFound) && !errors.Is(err, driver.ErrGone) {
		b.warnUnkept(box, "log", err)
	}
}

// endGently asks a command to end, and gives it a while. A shell on a terminal heeds only the hang-up.
func endGently(ctx context.Context, process driver.Process) {
	ctx, cancel := context.WithTimeout(ctx, stopGrace)
	defer cancel()
	_ = process.Signal(syscall.SIGTERM)
	_ = process.Signal(syscall.SIGHUP)
	_, _ = process.Wait(ctx)
}

func (b *Boxes) warnUnkept(box node.Node, what string, err error) {
	if ignoreMissing(err) != nil {
		b.note(fmt.Sprintf("warning: the last %s of %s cannot be kept: %v", what, box.Name(), err))
	}
}

// logPatience keeps a box's output from holding up its removal. The largest ordinary log takes a few seconds.
const logPatience = time.Minute

func keepLog(ctx context.Context, box node.Node, process driver.Process) error {
	kept, err := renameio.NewPendingFile(keptLogPath(box), renameio.WithTempDir(taskDir(box)), renameio.WithPermissions(state.FileMode))
	if err != nil {
		return err
	}
	defer kept.Cleanup() //nolint:errcheck // it does nothing once the file is in place
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	err = process.Log(ctx, kept, false)
	if err != nil && ctx.Err() != nil {
		_, err = fmt.Fprintf(kept, "\n[paddock: the rest of this log was dropped, as it took over %s to read]\n", logPatience)
	}
	if err != nil {
		return err
	}
	return kept.CloseAtomicallyReplace()
}

// TaskLog writes what all of a task's boxes have printed, oldest first. If
// following, it goes on until the present box's command has ended.
func (b *Boxes) TaskLog(ctx context.Context, place node.Node, w io.Writer, follow bool) error {
	box, found := b.nodes.BoxOf(place)
	if !found {
		return WriteKeptLogs(place.Folder, w, "")
	}
	if err := WriteKeptLogs(place.Folder, w, keptLogPath(box)); err != nil {
		return err
	}
	process := b.targets.Detached(box)
	err := process.Log(ctx, w, follow)
	if errors.Is(err, driver.ErrNotFound) || errors.Is(err, driver.ErrGone) {
		return ignoreMissing(copyFile(w, keptLogPath(box)))
	}
	if err != nil || !follow {
		return err
	}
	// A command may close its terminal before it ends. How it ended is for Standing to say.
	_, _ = process.Wait(ctx)
	return ctx.Err()
}

// WriteKeptLogs writes the logs of former boxes, from a task's folder or its entry
// in the trash. It leaves out the one at the path except.
func WriteKeptLogs(folder string, w io.Writer, except string) error {
	dir := filepath.Join(folder, string(taskSpace))
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !strings.HasSuffix(path, logSuffix) || path == except {
			continue
		}
		if err := copyFile(w, path); err != nil {
			return err
		}
	}
	return ignoreMissing(err)
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}
