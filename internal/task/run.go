package task

import (
	"context"
	"errors"

	"paddock/internal/box/plan"
	"paddock/internal/box/trust"
	"paddock/internal/driver"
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
	return nil, errors.ErrUnsupported
}

// Resume boots a new box for a task that is stopped or has exited.
func (ts *Tasks) Resume(ctx context.Context, name string, start Start) (*Task, error) {
	return nil, errors.ErrUnsupported
}

// Stop ends a task's box. Its files, its log and its conversation stay.
func (ts *Tasks) Stop(ctx context.Context, name string) (*Task, error) {
	return nil, errors.ErrUnsupported
}
