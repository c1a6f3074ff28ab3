package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/driver"
	"paddock/internal/place/worktree"
	"paddock/internal/task/agent"
	"paddock/internal/task/notify"
)

// The limits of a request.
const (
	// MaxPrompt leaves room in the 128 KiB that Linux allows one word of a command.
	MaxPrompt   = 100 << 10
	MaxCount    = 100
	mostBooting = 8
)

// A Request asks for a new task. Only Recipe is required.
type Request struct {
	Recipe string // a name or a path
	Prompt string
	Name   string // empty makes one from the prompt
	From   string // the commit to start from, in place of HEAD
	Branch string // new or existing, in place of dabs/NAME
	Count  int    // several attempts, numbered from 1
	Target string // in place of the recipe's
	Start
}

// Start is what the caller has to say about any boot of a task.
type Start struct {
	// Size is that of the command's terminal until someone attaches. Nil is a default.
	Size *driver.Size
	// Ask gets a person's approval of what the recipe is not yet trusted to do. Nil refuses.
	Ask func(trust.Request) bool
	// Check may refuse the plan, before anything is made or asked.
	Check func(*plan.Plan) error
}

// Run starts a task, or with a Count several, and returns once their commands run.
// After an error it returns those attempts that did start.
func (ts *Tasks) Run(ctx context.Context, request Request) ([]*Task, error) {
	if err := request.check(); err != nil {
		return nil, err
	}
	registry, err := ts.engine.Planner.Recipes()
	if err != nil {
		return nil, err
	}
	entry, err := registry.FindForTask(request.Recipe)
	if err != nil {
		return nil, err
	}
	ts.engine.Planner.Warm(entry.Recipe, plan.Options{Target: request.Target})
	if request.Name != "" {
		return ts.runAs(ctx, request.Name, entry, request)
	}
	stem := nameFrom(request.Prompt, entry.Name)
	for name, next := stem, 2; ctx.Err() == nil; name, next = stem+"-"+strconv.Itoa(next), next+1 {
		if slices.ContainsFunc(numbered(name, request.Count), ts.exists) {
			continue
		}
		// Another command may take the name first.
		started, err := ts.runAs(ctx, name, entry, request)
		branchTaken := request.Branch == "" && errors.As(err, new(*worktree.BranchTakenError))
		if len(started) > 0 || (!branchTaken && !errors.Is(err, node.ErrTaken)) {
			return started, err
		}
	}
	return nil, ctx.Err()
}

func (ts *Tasks) exists(id string) bool {
	_, err := ts.engine.Nodes.Get(id)
	return err == nil
}

func (r Request) check() error {
	switch {
	case len(r.Prompt) > MaxPrompt:
		return fmt.Errorf("the prompt is too long, at %d KiB of at most %d: put the text in a file of the project, and name that file", len(r.Prompt)>>10, MaxPrompt>>10)
	case r.Prompt != "" && strings.TrimSpace(r.Prompt) == "":
		return ErrEmptyPrompt
	case strings.HasPrefix(r.Prompt, "-"):
		return errors.New(`the prompt starts with "-", so the command would take it for a flag: start it with a word`)
	case !utf8.ValidString(r.Prompt) || strings.ContainsRune(r.Prompt, 0):
		return errors.New("the prompt is not text: give it in UTF-8, with no zero byte")
	case r.Count < 0 || r.Count > MaxCount:
		return fmt.Errorf("--count takes a number from 1 to %d", MaxCount)
	case r.Count > 1 && r.Branch != "":
		return fmt.Errorf("each attempt of --count needs a branch of its own: leave out --branch, or use --from %s", r.Branch)
	case r.Name == "":
		return nil
	}
	names := numbered(r.Name, r.Count)
	return node.CheckTaskName(names[len(names)-1])
}

// ErrEmptyPrompt is a prompt that was given, and says nothing.
var ErrEmptyPrompt = errors.New("the prompt is empty: say what to do, or leave it out")

// runAs plans every attempt before it starts any, so that a refusal leaves nothing.
func (ts *Tasks) runAs(ctx context.Context, name string, entry recipe.Entry, request Request) ([]*Task, error) {
	cwd, err := box.Cwd()
	if err != nil {
		return nil, err
	}
	project, _ := projectAround(cwd)
	var plans []*plan.Plan
	for i, name := range numbered(name, request.Count) {
		if err := ts.engine.Remover.CheckFree(name, node.TaskBoxID(name)); err != nil {
			return nil, err
		}
		task := plan.Task{Name: name, From: request.From, Branch: request.Branch}
		task.TaskRecord = node.TaskRecord{Recipe: request.Recipe, Dir: cwd, Project: project, Prompt: request.Prompt, Target: request.Target}
		if request.Count > 0 {
			task.Index, task.Count = i+1, request.Count
		}
		p, err := ts.plan(entry, task, "", request.Start)
		if err != nil {
			return nil, err
		}
		plans = append(plans, p)
	}
	if len(plans) > 1 {
		if err := plans[0].CheckCount(); err != nil {
			return nil, err
		}
	}
	for _, p := range plans {
		if err := ts.approve(p, request.Start); err != nil {
			return nil, err
		}
	}
	return ts.startAll(ctx, plans)
}

// plan plans a task's box. place is that of a task that resumes, and else empty.
func (ts *Tasks) plan(entry recipe.Entry, task plan.Task, place string, start Start) (*plan.Plan, error) {
	task.Size = driver.Size{Columns: 120, Rows: 40}
	if start.Size != nil {
		task.Size = *start.Size
	}
	options := plan.Options{Mode: plan.Detached, Name: node.TaskBoxID(task.Name), On: place, Target: task.Target, Task: &task}
	options.Additions.Env = []string{"DABS_TASK=" + task.Name}
	if task.Count > 0 {
		options.Additions.Env = append(options.Additions.Env, "DABS_INDEX="+strconv.Itoa(task.Index), "DABS_COUNT="+strconv.Itoa(task.Count))
	}
	launch, err := agent.Prepare(ts.engine, entry, options, agent.Start{Prompt: task.Prompt, Resume: place != ""})
	if err != nil {
		return nil, err
	}
	task.Signs = launch.Signs
	return ts.engine.Planner.Plan(entry, launch.Options)
}

func (ts *Tasks) approve(p *plan.Plan, start Start) error {
	if start.Check != nil {
		if err := start.Check(p); err != nil {
			return err
		}
	}
	return ts.engine.Trust.Require(p, start.Ask)
}

func (ts *Tasks) startAll(ctx context.Context, plans []*plan.Plan) ([]*Task, error) {
	if len(plans) > 1 {
		// The image is made once, and what would stop every attempt is reported once.
		if err := ts.engine.Launcher.Preflight(ctx, plans[0]); err != nil {
			return nil, err
		}
	}
	started, failures := make([]*Task, len(plans)), make([]error, len(plans))
	booting := make(chan struct{}, mostBooting)
	var group sync.WaitGroup
	for i, p := range plans {
		booting <- struct{}{}
		group.Go(func() {
			defer func() { <-booting }()
			place, err := ts.engine.Launcher.StartTask(ctx, p)
			switch {
			case err == nil:
				started[i] = ts.began(ctx, place)
			case len(plans) > 1:
				failures[i] = fmt.Errorf("%s: %w", p.Options.Task.Name, err)
			default:
				failures[i] = err
			}
		})
	}
	group.Wait()
	return slices.DeleteFunc(started, func(t *Task) bool { return t == nil }), errors.Join(failures...)
}

// began returns a task whose command has just started, and has its changes reported.
func (ts *Tasks) began(ctx context.Context, place node.Node) *Task {
	if current, found := ts.engine.Nodes.BoxOf(place); found {
		notify.Follow(ts.engine, place.ID, current)
	}
	return ts.at(ctx, place)
}

// PlanAny plans a task of a recipe that will not be started, for what all its tasks share.
func (ts *Tasks) PlanAny(argument string) (*plan.Plan, error) {
	registry, err := ts.engine.Planner.Recipes()
	if err != nil {
		return nil, err
	}
	entry, err := registry.FindForTask(argument)
	if err != nil {
		return nil, err
	}
	cwd, err := box.Cwd()
	if err != nil {
		return nil, err
	}
	project, _ := projectAround(cwd)
	task := plan.Task{Name: node.NewInstance("any"), TaskRecord: node.TaskRecord{Recipe: argument, Dir: cwd, Project: project}}
	return ts.plan(entry, task, "", Start{})
}
