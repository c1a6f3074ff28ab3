package dabs

import (
	"paddock/internal/front/command"
	"paddock/internal/task"
)

// lastLook is the word for --since that means the checkpoint of a task's last look.
const lastLook = "last"

// diffWithLooks is diff, with --since last and --seen.
func (a *app) diffWithLooks(handle string, options diffOptions, seen bool) error {
	if !seen && options.span.Since != lastLook {
		return a.diff(handle, options)
	}
	if seen && (len(options.paths) > 0 || options.span.At != "") {
		return command.Usagef("--seen is for all of the work as it is now: leave out the paths and --at")
	}
	t, err := a.tasks.Find(a.Ctx, handle)
	if err != nil {
		return err
	}
	if options.span.Since == lastLook {
		review, err := t.Review()
		if err != nil {
			return err
		}
		if options.span.Since = review.Last().Checkpoint; options.span.Since == "" {
			a.Notef("%s has had no look yet, so all of its work is new", t.Name)
		}
	}
	if !seen {
		return a.diff(t.Name, options)
	}
	// What the agent writes while the pager is open must not count as seen.
	a.note = unrepeated(a.note)
	before, err := a.engine.Places.Review(a.Ctx, t.Name)
	if err != nil {
		return err
	}
	version := before.Version()
	before.Close()
	if err := a.diff(t.Name, options); err != nil {
		return err
	}
	return t.NoteLook(a.Ctx, version, task.Look{})
}
