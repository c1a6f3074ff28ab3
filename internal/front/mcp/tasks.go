package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/net/policy"
	"paddock/internal/sys/visible"
	"paddock/internal/task"
)

// mostDenied bounds a list that the box can make as long as it likes.
const mostDenied = 20

// A taskInfo is a task.Summary without the host's paths.
type taskInfo struct {
	Name   string `json:"name"`
	Recipe string `json:"recipe"`
	box.Standing
	Branch string        `json:"branch,omitempty"`
	Denied []string      `json:"denied,omitempty"`
	Ports  []policy.Port `json:"ports,omitempty"`
	Change task.Change   `json:"change"`
}

type tasksResult struct {
	Tasks    []taskInfo `json:"tasks"`
	TimedOut bool       `json:"timed_out,omitempty"`
}

func (c call) tasks() *task.Tasks { return task.New(c.engine) }

func (c call) describeTasks(tasks ...*task.Task) []taskInfo {
	c.tasks().Describe(c.ctx, tasks...)
	infos := []taskInfo{}
	for _, t := range tasks {
		info := taskInfo{t.Name, t.Recipe, t.Standing, t.Branch, t.Denied[:min(len(t.Denied), mostDenied)], t.Ports, t.Change}
		info.Message = fmt.Sprintf("%.1000s", visible.Line(info.Message))
		infos = append(infos, info)
	}
	return infos
}

func (c call) ownTask(name string) (*task.Task, error) {
	place, err := c.own(name)
	if err != nil {
		return nil, err
	}
	if place.Task == nil {
		return nil, fmt.Errorf("%s is a %s, not a task: see tasks", name, place.Kind)
	}
	return c.tasks().Find(c.ctx, name)
}

// ownTasks finds the named ones or, given no names, all of ours.
func (c call) ownTasks(names []string) (tasks []*task.Task, err error) {
	if len(names) == 0 {
		ours, err := c.ownNodes()
		if err != nil {
			return nil, err
		}
		for _, place := range slices.DeleteFunc(ours, func(n node.Node) bool { return n.Task == nil }) {
			names = append(names, place.ID)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		t, err := c.ownTask(name)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, t)
	}
	return tasks, nil
}

// permitTask is permit for the boot of a task, which alone gives an agent its keys.
func (c call) permitTask(p *plan.Plan) error {
	if err := c.checkKeys(p.Recipe); err != nil {
		return err
	}
	if err := c.checkName(p.Options.Name); err != nil {
		return err
	}
	return c.permit(p)
}

// checkKeys refuses to spend the user's account unasked. Trust does not cover
// that: the bundled agents need none, as it is a person who names them to dabs run.
func (c call) checkKeys(entry recipe.Entry) error {
	if c.Keys || entry.Agent == nil || (len(entry.Agent.Keys) == 0 && entry.Agent.Login == nil) {
		return nil
	}
	return fmt.Errorf("recipe %q runs an agent on the user's own key or login; a person can allow that with dabs mcp --keys", entry.Name)
}

// runArgs has no branch: an existing one is a person's, and a box would move it.
type runArgs struct {
	Recipe string `json:"recipe" about:"A name from list_recipes"`
	Prompt string `json:"prompt,omitempty" about:"What the agent is to do. Any other command gets it as one more word"`
	Name   string `json:"name,omitempty" about:"A name for the task, in place of one made from the prompt"`
	From   string `json:"from,omitempty" about:"The commit to start from, in place of HEAD"`
}

func (c call) run(args runArgs) (taskInfo, error) {
	if err := checkNotPath(args.Recipe); err != nil {
		return taskInfo{}, err
	}
	if err := c.checkName(args.Name); err != nil {
		return taskInfo{}, err
	}
	request := task.Request{Recipe: args.Recipe, Prompt: args.Prompt, Name: args.Name, From: args.From, Start: task.Start{Check: c.permitTask}}
	started, err := c.tasks().Run(c.ctx, request)
	if err != nil {
		return taskInfo{}, err
	}
	if err := c.markOwned(started[0].Place); err != nil {
		return taskInfo{}, err
	}
	return c.describeTasks(started...)[0], nil
}

func (c call) listTasks(struct{}) (tasksResult, error) {
	tasks, err := c.ownTasks(nil)
	return tasksResult{Tasks: c.describeTasks(tasks...)}, err
}

type taskArgs struct {
	Task string `json:"task" about:"The name of a task"`
}

// change runs a verb on a task of ours, and describes the task afterwards.
func (c call) change(name string, verb func() (*task.Task, error)) (taskInfo, error) {
	if _, err := c.ownTask(name); err != nil {
		return taskInfo{}, err
	}
	changed, err := verb()
	if err != nil {
		return taskInfo{}, err
	}
	return c.describeTasks(changed)[0], nil
}

func (c call) stop(args taskArgs) (taskInfo, error) {
	return c.change(args.Task, func() (*task.Task, error) { return c.tasks().Stop(c.ctx, args.Task) })
}

func (c call) resume(args taskArgs) (taskInfo, error) {
	return c.change(args.Task, func() (*task.Task, error) {
		return c.tasks().Resume(c.ctx, args.Task, task.Start{Check: c.permitTask})
	})
}

type sendArgs struct {
	Task string `json:"task" about:"The name of a task"`
	Text string `json:"text" about:"The message, which may have several lines"`
}

func (c call) send(args sendArgs) (taskInfo, error) {
	ctx, cancel := context.WithTimeout(c.ctx, usualSeconds*time.Second)
	defer cancel()
	return c.change(args.Task, func() (*task.Task, error) {
		err := c.tasks().Send(ctx, args.Task, args.Text)
		if errors.Is(err, context.DeadlineExceeded) {
			return nil, fmt.Errorf("%s did not take the message in %d seconds: look at its screen", args.Task, usualSeconds)
		}
		if err != nil {
			return nil, err
		}
		return c.tasks().Find(c.ctx, args.Task)
	})
}

type waitArgs struct {
	Tasks   []string `json:"tasks,omitempty" about:"Their names: all of this session's unless given"`
	Any     bool     `json:"any,omitempty" about:"Return as soon as one of them is no longer working"`
	Timeout uint     `json:"timeout_seconds,omitempty" about:"When to return in any case: 120 unless given, and at most 3600"`
}

func (c call) wait(args waitArgs) (tasksResult, error) {
	limit, err := timeLimit(args.Timeout, "wait again afterwards")
	if err != nil {
		return tasksResult{}, err
	}
	tasks, err := c.ownTasks(args.Tasks)
	// Given no names, Wait would take the user's tasks too.
	if err != nil || len(tasks) == 0 {
		return tasksResult{Tasks: []taskInfo{}}, err
	}
	var names []string
	for _, t := range tasks {
		names = append(names, t.Name)
	}
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	_, err = c.tasks().Wait(ctx, names, args.Any)
	timedOut := errors.Is(err, context.DeadlineExceeded)
	if err != nil && !timedOut {
		return tasksResult{}, err
	}
	for _, t := range tasks {
		t.Refresh(c.ctx)
	}
	return tasksResult{c.describeTasks(tasks...), timedOut}, nil
}

// A textResult is what a task has shown, and how it stands.
type textResult struct {
	Status box.Status `json:"status"`
	Text   string     `json:"text"`
}

func (c call) logs(args taskArgs) (textResult, error) {
	t, err := c.ownTask(args.Task)
	if err != nil {
		return textResult{}, err
	}
	var text excerpt
	err = t.Log(c.ctx, visible.NewWriter(&text), false)
	return textResult{t.Status, text.String()}, err
}

func (c call) screen(args taskArgs) (textResult, error) {
	t, err := c.ownTask(args.Task)
	if err != nil {
		return textResult{}, err
	}
	if t.Status == box.Stopped {
		return textResult{}, fmt.Errorf("%s is stopped, and has no screen: see logs, or resume it", t.Name)
	}
	process, err := t.Process()
	if err != nil {
		return textResult{}, err
	}
	screen, err := process.Screen(c.ctx)
	var text excerpt
	_, _ = text.Write([]byte(visible.Text(strings.TrimRight(strings.Join(screen.Lines, "\n"), " \n"))))
	return textResult{t.Status, text.String()}, err
}
