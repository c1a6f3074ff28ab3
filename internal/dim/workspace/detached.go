package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"paddock/internal/box"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
	"paddock/internal/task/notify"
)

// A runRecord says which of a box's commands is the workspace's detached run. There
// is one at a time, so that the workspace's name is enough to attach or send.
type runRecord struct {
	Version state.Version `json:"version"`
	// Process is the command's name in the box.
	Process string `json:"process"`
	// Command is the first of the user's words. The others may be secret.
	Command   string    `json:"command"`
	StartedAt time.Time `json:"startedAt"`
	// StoppedAt is when a stop found it running. Its exit was then not its own doing.
	StoppedAt time.Time `json:"stoppedAt,omitzero"`
}

// A Run is a workspace's last detached run, as it stood when it was found.
type Run struct {
	Command string `json:"command"`
	box.Standing
	Process driver.Process `json:"-"`
}

// HasEnded reports whether the run is known to be over.
func (r *Run) HasEnded() bool { return r.Status == box.Exited || r.Status == box.Stopped }

// LastRun returns the workspace's detached run, or nil if it has had none. It reads only files.
func (m *Manager) LastRun(ctx context.Context, w *Workspace) (*Run, error) {
	record, err := state.ReadJSON[runRecord](w.path(detachedName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	run := &Run{Command: record.Command, Process: m.Engine.Targets.Command(w.node, record.Process)}
	current, err := run.Process.State(ctx)
	if errors.Is(err, driver.ErrNotFound) {
		return nil, nil // the command that was to start it was killed
	}
	if err != nil {
		return nil, err
	}
	run.Standing = box.StandingOf(current)
	if run.HasEnded() && !record.StoppedAt.IsZero() {
		run.Standing = box.Standing{Status: box.Stopped, Since: record.StoppedAt}
	}
	if run.Since.IsZero() {
		run.Since = record.StartedAt
	}
	return run, nil
}

// FindRun is LastRun for a command that needs one.
func (m *Manager) FindRun(ctx context.Context, w *Workspace) (*Run, error) {
	run, err := m.LastRun(ctx, w)
	if run == nil && err == nil {
		err = refusal.NotFound("workspace %s has no detached run: start one with `dim run --detach %[1]s TASK`", w.Name)
	}
	return run, err
}

// RunDetached starts the words of dim workspace run on a terminal that needs no
// client. The run takes the place of the last one, which must have ended.
func (m *Manager) RunDetached(ctx context.Context, name string, words []string, allowUnreviewed bool) error {
	_, err := m.change(ctx, name, func(l locked) error {
		argv, err := m.RunCommand(l.Workspace, words, allowUnreviewed)
		if err != nil {
			return err
		}
		// A damaged record is replaced, or no run could ever start again.
		last, err := m.LastRun(ctx, l.Workspace)
		if err != nil && !errors.Is(err, state.ErrDamaged) {
			return err
		}
		if last != nil && !last.HasEnded() {
			return refusal.New("workspace %s still runs %s, which is %s: end it in `dim attach %[1]s`, or with `dim workspace stop %[1]s`",
				name, last.Command, last.Status)
		}
		size := driver.Size{Columns: 120, Rows: 40}
		return l.startRun(words[0], driver.Command{Argv: argv, Env: m.commandEnv(l.Workspace), Terminal: &size, Signs: signsOf(words)})
	})
	return err
}

// startRun writes the record first, so that no kill leaves a command that cannot be found.
func (l locked) startRun(shownAs string, command driver.Command) error {
	live, err := l.Live(l.Workspace)
	if err != nil {
		return err
	}
	command.Name = "run-" + rand.Text()[:8]
	file := l.path(detachedName)
	last, lastErr := state.ReadJSON[runRecord](file)
	if err := state.WriteJSON(file, runRecord{Process: command.Name, Command: shownAs, StartedAt: time.Now().UTC()}); err != nil {
		return err
	}
	_, err = live.Start(command)
	if err != nil && lastErr == nil {
		_ = state.WriteJSON(file, last) // without it the workspace merely has no run
	}
	if err != nil {
		return err
	}
	if lastErr == nil {
		box.DeleteCommand(l.node, last.Process)
	}
	notify.FollowCommand(l.Engine, l.Name, l.node, command.Name)
	return nil
}

// signsOf says how to tell what a command is doing. One that is not named like a bundled
// agent may still be an agent, and say so itself; but quiet alone may be a long build.
func signsOf(words []string) *driver.Signs {
	bundled, isAgent := recipe.BundledAgent(path.Base(words[0]))
	if !isAgent {
		return &driver.Signs{ReportsOnly: true}
	}
	signs := bundled.Agent.Signs.ForCommand()
	// Only the agent knows its options, but a sentence is hardly the value of one.
	signs.Prompted = slices.ContainsFunc(words[1:], func(word string) bool { return strings.Contains(word, " ") })
	return signs
}

// stopBox ends the workspace's box, and with it any detached run.
func (l locked) stopBox(ctx context.Context) error {
	run, _ := l.LastRun(ctx, l.Workspace) // nothing about a run may keep a workspace from stopping
	if run != nil && !run.HasEnded() {
		notify.Forget(l.node)
		if record, err := state.ReadJSON[runRecord](l.path(detachedName)); err == nil {
			record.StoppedAt = time.Now().UTC()
			_ = state.WriteJSON(l.path(detachedName), record)
		}
	}
	return l.Engine.Boxes.Stop(ctx, l.node)
}
