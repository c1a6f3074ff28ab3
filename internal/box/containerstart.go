package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"paddock/internal/box/plan"
	"paddock/internal/box/warm"
	"paddock/internal/driver"
	"paddock/internal/image"
	"paddock/internal/image/devcontainer"
	"paddock/internal/sys/capped"
)

// startPatience is how long a boot waits for a start command. Some never end, as they are servers.
const startPatience = 10 * time.Second

// A containerStart does in a new box what its dev container does at a start.
type containerStart struct {
	*plan.Container
	plan     *plan.Plan
	box      driver.Box
	progress image.Progress
	// names counts the detached commands so far.
	names map[string]int
}

// startContainer does nothing for a box that is no dev container.
func (l *Launcher) startContainer(ctx context.Context, p *plan.Plan, booted *Booted) error {
	c := p.Image.Devcontainer
	if c == nil {
		return nil
	}
	s := containerStart{Container: c, plan: p, box: booted.machine, progress: l.images.Progress.OrSilent(), names: map[string]int{}}
	s.progress.Note = l.note
	defer s.progress.Done()
	s.makeVolumes(ctx)
	s.runAll(ctx, c.Settings.Entrypoints, cmp.Or(c.Settings.ContainerUser, "0"))
	if err := s.startServices(ctx); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if p.CreationIsLeft {
		err := setup{Progress: s.progress}.runSteps(ctx, booted, p, p.Creation)
		if failure, isOwn := errors.AsType[*warm.Failure](err); isOwn {
			return &SetupError{Failure: failure, Recipe: p.Recipe.Name, isCreation: true}
		} else if err != nil {
			return err
		}
	}
	if p.Options.SkipsStartCommands {
		return ctx.Err()
	}
	s.runAll(ctx, c.Settings.PostStart, "")
	// An editor does not wait for these either.
	for _, command := range c.Settings.PostAttach {
		if _, err := s.startDetached(command.Key, driver.Command{Argv: command.Argv(), Workdir: c.Workdir()}); err != nil {
			l.note(fmt.Sprintf("%s could not start: %v", c.Describe(command), err))
		}
	}
	return ctx.Err()
}

// makeVolumes reports no failure. A command that needs the folder will.
func (s containerStart) makeVolumes(ctx context.Context) {
	inProject, elsewhere := s.VolumeFolders()
	for user, folders := range map[string][]string{"": inProject, "0": elsewhere} {
		if len(folders) > 0 {
			_, _ = driver.Run(ctx, s.box, driver.Command{Argv: append([]string{"mkdir", "-p", "--"}, folders...), User: user}, driver.Streams{})
		}
	}
}

// runAll runs commands one after the other. A box is still of use after one has failed, so that is only reported.
func (s containerStart) runAll(ctx context.Context, commands []devcontainer.Command, user string) {
	for _, command := range commands {
		name := s.Describe(command)
		fmt.Fprintln(s.progress.Output, name)
		wanted := driver.Command{Argv: command.Argv(), User: user}
		if user == "" {
			wanted.Workdir = s.Workdir()
		}
		process, err := s.startDetached(command.Key, wanted)
		if err != nil {
			s.progress.Note(fmt.Sprintf("%s could not start: %v", name, err))
			continue
		}
		switch status := exitWithin(ctx, process, startPatience); {
		case ctx.Err() != nil:
			return
		case status == nil:
			s.progress.Note(fmt.Sprintf("%s has not ended after %s, and goes on beside the box's command", name, startPatience))
		case *status != 0:
			s.progress.Note(fmt.Sprintf("%s ended with status %d%s", name, *status, endOfLog(ctx, process)))
		}
	}
}

// startDetached gives a command a log, and lets it and its jobs outlive this process.
func (s containerStart) startDetached(name string, command driver.Command) (driver.Process, error) {
	command.Name = name
	if s.names[name]++; s.names[name] > 1 {
		command.Name += "-" + strconv.Itoa(s.names[name])
	}
	if s.plan.Options.Mode == plan.Persistent {
		// Such a box remembers the names of its earlier starts.
		command.Name += time.Now().UTC().Format("-20060102T150405.000")
	}
	return s.box.Start(command, driver.Streams{})
}

// exitWithin returns a command's status, or nil if it has none by then. Unlike Wait it does not wait for the command's jobs.
func exitWithin(ctx context.Context, process driver.Process, patience time.Duration) (status *int) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = process.Watch(ctx, func(state driver.State) bool {
		status = state.Exit
		return true
	})
	return status
}

// endOfLog is for the end of a message, and starts with a line break unless it is empty.
func endOfLog(ctx context.Context, process driver.Process) string {
	const lines = 10
	log := &capped.Tail{Limit: keptLogBytes}
	_ = process.Log(ctx, log, false) // the status is enough
	return indented(lastLines(log.String(), lines))
}

func indented(text string) string {
	var result strings.Builder
	for line := range strings.Lines(text) {
		result.WriteString("\n  " + strings.TrimRight(line, "\r\n"))
	}
	return result.String()
}
