package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/box/warm"
	"paddock/internal/box/warm/infer"
	"paddock/internal/driver"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/state"
)

// The end of a setup's output that a failure shows.
const (
	keptLogBytes = 8 << 10
	keptLogLines = 30
)

// A SetupError is a setup with a step that did not succeed.
type SetupError struct {
	*warm.Failure
	Recipe string
	// Inferred says that nobody wrote the setup, so the task starts without it.
	Inferred bool
	afresh   string
	// isCreation says that the setup has a dev container's commands.
	isCreation bool
}

func (e *SetupError) Error() string {
	var text strings.Builder
	if e.Inferred {
		fmt.Fprintf(&text, "the inferred setup failed, so the task starts without it: %v", e.Failure)
	} else {
		fmt.Fprintf(&text, "the setup of %s failed: %v", e.Recipe, e.Failure)
	}
	text.WriteString(indented(e.Log))
	if len(e.Denied) > 0 {
		fmt.Fprintf(&text, "\nit was denied %s: allow what it needs under egress", strings.Join(e.Denied, ", "))
	}
	if e.OnEarlier {
		text.WriteString("\nit ran on top of an earlier warm state: to run it afresh, use " + e.afresh)
	}
	if e.isCreation {
		text.WriteString("\nto start without the dev container's commands, write setup: false in dabs.yaml")
	}
	if e.Inferred {
		text.WriteString("\neach new task tries it again: to stop that, write setup: false or a setup of your own under task: in dabs.yaml")
	}
	return text.String()
}

// runSetup fills a draft: it runs the steps in a box of their own, and keeps what they leave.
func (l *Launcher) runSetup(ctx context.Context, s setup, draft warm.Draft) error {
	l.settingUp.Store(s.key.String(), true)
	defer l.settingUp.Delete(s.key.String())
	defer s.Progress.Done()
	if s.inferredFrom != nil {
		s.Progress.Note(infer.From(s.inferredFrom).Line())
	}
	sayPreparing(s.task, "setup")
	scratch, err := s.checkOut(ctx, draft)
	if err != nil {
		return err
	}
	p := s.boxPlan(draft, scratch)
	seeding, err := s.addSeeds(ctx, p, draft)
	if err != nil {
		return err
	}
	network, err := l.setupNetwork(ctx, s, p)
	if err != nil {
		return err
	}
	booted, err := l.bootWith(ctx, p, bootInputs{network: network, image: s.image})
	if err != nil {
		return fmt.Errorf("boot the box for the setup: %w", err)
	}
	// What cannot be removed now goes with the draft.
	defer func() { _, _ = booted.Finish() }()
	if err := s.runSteps(ctx, booted, p, slices.Concat(seeding, s.key.Steps)); err != nil {
		return err
	}
	fmt.Fprintln(s.Progress.Output, "keeping the results")
	return s.keep(ctx, booted, scratch, draft)
}

// checkOut gives nil for a setup with no tree.
func (s setup) checkOut(ctx context.Context, draft warm.Draft) (*warmtree.Scratch, error) {
	if s.Commit == "" {
		return nil, nil
	}
	dir, err := makeFolder(draft.Scratch, "checkout")
	if err != nil {
		return nil, err
	}
	scratch, notes, err := s.Checkout(ctx, s.Commit, dir, draft.Earlier.Tree())
	notifier(s.Progress.Note).each(notes)
	return scratch, err
}

// boxPlan plans the setup's box. If that has a tree, it is the first source.
func (s setup) boxPlan(draft warm.Draft, scratch *warmtree.Scratch) *plan.Plan {
	var sources []plan.Source
	if scratch != nil {
		sources = append(sources, plan.Source{Kind: recipe.Mount, Host: recipe.HostPath{Path: scratch.Tree}, BoxPath: s.BoxPath})
	}
	p := s.plan.ForSetup(draft.Scratch, append(sources, s.others...))
	p.Options.Warm, p.Options.SetupIsInferred = draft.Earlier, s.inferredFrom != nil
	if s.Shared {
		p.Recipe.HostPorts = nil
	}
	if scratch != nil {
		p.Workdir = s.BoxPath
	}
	return p
}

// addSeeds shows the box what the lock files name of the user's download caches, and returns the steps that
// take that in. The lock files decide what leaves the user's home, so work that has not landed gets none.
func (s setup) addSeeds(ctx context.Context, p *plan.Plan, draft warm.Draft) ([]warm.Step, error) {
	if s.Shared || s.Base == "" || s.key.PrivateTo != "" {
		return nil, nil
	}
	files, err := warm.ListFiles(ctx, s.Git, s.Commit)
	if err != nil {
		return nil, err
	}
	dir, err := makeFolder(draft.Scratch, "seeds")
	if err != nil {
		return nil, err
	}
	read := func(path string) ([]byte, error) { return s.Git.Blob(ctx, s.Commit+":"+path) }
	seeds, err := infer.From(warm.Paths(warm.Select(files, nil, infer.IsInput))).Seeds(ctx, read, dir)
	p.Options.Additions.Mounts = append(p.Options.Additions.Mounts, seeds.Mounts...)
	return stepsOf(seeds.Steps), err
}

// setupNetwork is the recipe's, with the hosts that the user has saved for a task's project.
func (l *Launcher) setupNetwork(ctx context.Context, s setup, p *plan.Plan) (plan.Network, error) {
	if s.Shared || s.Base == "" {
		return l.networkWithSaved(ctx, p, "")
	}
	return l.networkWithSaved(ctx, p, s.Project)
}

// networkWithSaved opens a plan's network, with the hosts that the user has saved for a project, if one is given.
func (l *Launcher) networkWithSaved(ctx context.Context, p *plan.Plan, project string) (plan.Network, error) {
	l.findRegistries(p)
	network, err := p.OpenNetwork(ctx)
	if err != nil || project == "" {
		return network, err
	}
	saved, err := l.hosts.store.HostsOf(project).Read()
	widen(network.Policy(), saved)
	return network, err
}

func (s setup) runSteps(ctx context.Context, booted *Booted, p *plan.Plan, steps []warm.Step) error {
	for _, step := range steps {
		start, log := &capped.Head{Limit: keptLogBytes}, &capped.Tail{Limit: keptLogBytes}
		name := cmp.Or(step.Name, firstLine(plan.CommandText(step.Argv)))
		if s.inferredFrom == nil {
			s.Progress.Note("setup: " + name)
		}
		sayPreparing(s.task, "setup: "+name)
		command := driver.Command{Argv: step.Argv, Env: step.Env, User: step.User, Workdir: step.Dir}
		if !path.IsAbs(step.Dir) {
			command.Workdir = path.Join(p.Workdir, step.Dir)
		}
		output := io.MultiWriter(start, log, s.Progress.Output)
		status, err := driver.Run(ctx, booted.machine, command, driver.Streams{Out: output, Err: output})
		_, neverRan := errors.AsType[*driver.StartError](err)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case neverRan:
			return failureOf(booted, p, name, "could not start: "+err.Error(), "")
		case err != nil:
			return fmt.Errorf("run the setup: %w", err)
		case status == infer.ExitSkipped && s.inferredFrom != nil:
			s.Progress.Note(lastLines(log.String(), 1))
		case status != 0:
			return failureOf(booted, p, name, fmt.Sprintf("ended with status %d", status), bothEnds(string(start.Data), log.String()))
		}
	}
	return nil
}

func failureOf(booted *Booted, p *plan.Plan, step, reason, log string) *warm.Failure {
	return &warm.Failure{Step: step, Reason: reason, Log: log, OnEarlier: p.Options.Warm != nil, Denied: deniedTo(booted)}
}

// deniedTo lists the hosts that a box has tried in vain.
func deniedTo(booted *Booted) []string {
	network, can := booted.machine.(driver.Connected)
	if !can {
		return nil
	}
	report, _ := network.Report() // the log is enough
	return report.Denied
}

// bothEnds shortens an output, given its start and its end. Some programs follow their complaint with pages of usage.
func bothEnds(start, end string) string {
	const firstLines = 10
	lines := strings.Split(strings.TrimRight(start, "\r\n"), "\n")
	if start == end && len(lines) <= firstLines+keptLogLines {
		return strings.Join(lines, "\n")
	}
	return strings.Join(lines[:min(firstLines, len(lines))], "\n") + "\n...\n" + lastLines(end, keptLogLines)
}

func firstLine(text string) string {
	line, _, hasMore := strings.Cut(text, "\n")
	if hasMore {
		return line + " ..."
	}
	return line
}

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimRight(text, "\r\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}

// keep ends the box, with whatever the steps have left running, and moves its results into the draft.
func (s setup) keep(ctx context.Context, booted *Booted, scratch *warmtree.Scratch, draft warm.Draft) error {
	if len(s.plan.Image.Devcontainer.OtherServices()) > 0 {
		booted.WindDown() // so that a database is kept as after a shutdown
	}
	booted.machine.Close()
	spec := driver.Spec{Ref: refOf(booted.Node), Image: s.image.Root, KeepsChanges: true}
	if draft.Earlier != nil {
		spec.Image.Warm = []string{draft.Earlier.Layer()}
	}
	if err := s.plan.Target.Stop(spec.Ref); err != nil {
		return err
	}
	if err := s.plan.Target.(driver.Keeper).KeepChanges(ctx, spec, draft.Layer); err != nil {
		return fmt.Errorf("keep what the setup wrote: %w", err)
	}
	if scratch == nil {
		return nil
	}
	_, notes, err := scratch.Harvest(ctx, draft.Tree)
	notifier(s.Progress.Note).each(notes)
	return err
}

// setupNodeName is the folder of a setup's box in its draft's scratch folder, and setupRecordName its record there.
const (
	setupNodeName   = "node"
	setupRecordName = "box.json"
)

// setupNode gives a setup's box a folder in its draft. No listing shows it.
func setupNode(p *plan.Plan) (bootNode, error) {
	instance := node.NewInstance("setup")
	folder, err := makeFolder(p.Options.SetupIn, setupNodeName)
	if err != nil {
		return bootNode{}, err
	}
	n := node.Node{Record: node.Record{ID: instance, Kind: node.Box, Instance: instance, Target: p.TargetName}, Folder: folder}
	return unlistedNode(p, n), state.WriteJSONUnsynced(filepath.Join(folder, setupRecordName), n.Record)
}

// endSetupBox removes the box of a setup whose command was killed. Its processes have ended with that command.
func (t *Targets) endSetupBox(scratch string) {
	n := node.Node{Folder: filepath.Join(scratch, setupNodeName)}
	var err error
	if n.Record, err = state.ReadJSON[node.Record](filepath.Join(n.Folder, setupRecordName)); err != nil {
		return
	}
	if err := t.Of(n).Remove(refOf(n)); err != nil {
		t.note(fmt.Sprintf("warning: cannot remove %s, the box of an interrupted setup: %v", n.Instance, err))
	}
}

func makeFolder(parent, name string) (string, error) {
	dir := filepath.Join(parent, name)
	return dir, os.Mkdir(dir, state.DirMode)
}
