package box

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/place"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// taskSpace is the folder in a task's place for the logs and the last status of its boxes.
const taskSpace node.Space = "task"

// AgentFolder is where a place keeps the conversations of its agents.
const AgentFolder = "agent"

// sideSpacesIn lists those folders of a place that have what outlasts its boxes:
// logs, conversations and the ledger. They go to the trash with the place's files.
func sideSpacesIn(folder string) []node.Space {
	return slices.DeleteFunc([]node.Space{taskSpace, AgentFolder, networkSpace}, func(space node.Space) bool {
		return !filetree.Exists(filepath.Join(folder, string(space)))
	})
}

// taskDir returns that folder, given a task's place or its box. No box sees it.
func taskDir(n node.Node) string {
	if n.OfTask {
		return filepath.Join(filepath.Dir(n.Folder), n.Parent, string(taskSpace))
	}
	return n.Path(taskSpace)
}

// ReviewDir is the folder for what a person has read of a task's work, and said of it. No box sees it.
func ReviewDir(task node.Node) string { return filepath.Join(taskDir(task), "review") }

// StartTask makes the place of a new task, and boots its box there. A failure leaves neither.
func (l *Launcher) StartTask(ctx context.Context, p *plan.Plan) (node.Node, error) {
	if err := l.trust.admit(p); err != nil {
		return node.Node{}, err
	}
	preparing := new(state.Lock)
	defer func() { preparing.Unlock() }()
	var inputs *bootInputs
	// The task is on record before an image is pulled or built, and a missing secret is found before any file is written.
	made, err := l.placeMaker.makeTask(ctx, p, func(place node.Node, start string) (err error) {
		lock, err := markPreparing(place)
		if err != nil {
			return err
		}
		preparing = lock
		gathered, err := l.gather(ctx, p)
		if err != nil {
			return err
		}
		inputs = &gathered
		return l.warmBoot(ctx, p, inputs, place, start)
	})
	if inputs != nil {
		defer inputs.close()
	}
	if err != nil {
		return node.Node{}, err
	}
	defer made.Unlock()
	if err := l.bootTask(ctx, p, *inputs, made.Node); err != nil {
		_, cleanup := l.remover.removeLocked(made, Consent{Held: true, Volume: true, Purge: true})
		return node.Node{}, errors.Join(err, cleanup)
	}
	return made.Node, nil
}

// ErrRunning is a task whose command still runs, and so needs no new box.
var ErrRunning = errors.New("is already running")

// ResumeTask boots a new box for the task that a plan is On, in place of any that it has.
func (l *Launcher) ResumeTask(ctx context.Context, p *plan.Plan) error {
	place, err := l.remover.lockTask(ctx, *p.On)
	if err != nil {
		return err
	}
	defer place.Unlock()
	switch standing := l.remover.inventory.Standing(ctx, place.Node); standing.Status {
	case Stopped, Exited:
	case Unreachable:
		return fmt.Errorf("%s may still be running: %s", place.ID, standing.Message)
	default:
		return fmt.Errorf("%s %w", place.ID, ErrRunning)
	}
	preparing, err := markPreparing(place.Node)
	if err != nil {
		return err
	}
	defer preparing.Unlock()
	if err := l.trust.admit(p); err != nil {
		return err
	}
	// The old box goes first, as it may have the ports that the new one needs.
	if err := l.remover.removeTaskBox(place.Node); err != nil {
		return err
	}
	inputs, err := l.gather(ctx, p)
	if err != nil {
		return err
	}
	defer inputs.close()
	if err := l.warmBoot(ctx, p, &inputs, place.Node, ""); err != nil {
		return err
	}
	if err := inputs.warm.Hold(gitDirOf(place.Node)); err != nil {
		return err
	}
	if err := recordRecipe(place, p.Recipe.Recipe); err != nil {
		return err
	}
	return l.bootTask(ctx, p, inputs, place.Node)
}

// recordRecipe keeps a task's record true when its recipe has changed.
func recordRecipe(place *node.Locked, current recipe.Recipe) error {
	spec, err := json.Marshal(current)
	if err != nil {
		return err
	}
	var recorded bytes.Buffer
	if json.Compact(&recorded, place.RecipeSpec) == nil && bytes.Equal(recorded.Bytes(), spec) {
		return nil
	}
	place.RecipeSpec = spec
	return place.Save()
}

func (l *Launcher) bootTask(ctx context.Context, p *plan.Plan, inputs bootInputs, place node.Node) error {
	p.On = &place
	for _, s := range taskSources(p) {
		s.Bound = true
	}
	startInSubfolder(p, place)
	booted, err := l.bootWith(ctx, p, inputs)
	if err != nil {
		return err
	}
	if len(p.Ports()) > 0 {
		_ = markPorts(booted.Node) // the task runs, and without this is only listed without them
	}
	_, err = booted.Finish()
	return err
}

// makeTask makes a new task's place, and calls recorded with the commit of its files before it writes them.
func (m *PlaceMaker) makeTask(ctx context.Context, p *plan.Plan, recorded func(place node.Node, start string) error) (*node.Locked, error) {
	m.trash.finishRemovals()
	task, source := p.Options.Task, *taskSources(p)[0]
	spec, err := json.Marshal(p.Recipe.Recipe)
	if err != nil {
		return nil, err
	}
	planned, err := m.places.planPlace(ctx, source, task)
	if err != nil {
		return nil, err
	}
	project, err := projectAt(m.nodes, p.Recipe.Base)
	if err != nil {
		return nil, err
	}
	record := node.Record{Kind: source.PlaceKind(), Parent: project.ID, Recipe: p.Recipe.Name, RecipeSpec: spec, Task: &task.TaskRecord}
	record = withName(record, task.Name, planned.Info().Origin)
	if record.Worktree != nil {
		record.Worktree.Branch = cmp.Or(task.Branch, record.Worktree.Branch)
	}
	return m.makeLocked(ctx, record, source.Destination, project, func(ctx context.Context, layout place.Layout) (place.Notes, error) {
		if err := recorded(node.Node{Record: record, Folder: m.nodes.Folder(record.ID)}, planned.Info().Start); err != nil {
			return nil, err
		}
		return warmFiller(p.Options.Warm, planned.Make)(ctx, layout)
	})
}

// claimTaskBox is claim, but takes over a former box of the task that is still on
// record for the files in its spaces. So those last from one box to the next.
func (r *Remover) claimTaskBox(record node.Record) (*node.Locked, error) {
	former, err := r.nodes.Get(record.ID)
	if err != nil || !former.OfTask || former.Parent != record.Parent {
		return r.claim(record)
	}
	locked, err := r.nodes.Lock(former)
	if err != nil {
		return r.claim(record)
	}
	record.Created = time.Now().UTC()
	locked.Record = record
	if err := locked.Save(); err != nil {
		locked.Unlock()
		return nil, err
	}
	return locked, nil
}
