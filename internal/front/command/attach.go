package command

import (
	"context"
	"errors"

	"paddock/internal/driver"
)

// DetachKey leaves an attached command running, and gives the terminal back.
const DetachKey = "Ctrl-]"

// AttachTo shows a detached command on our streams, and says which key detaches.
// It returns nil after that key, a signal, a hang-up or the command's end, so the
// caller asks the command how it stands.
func (f *Frame) AttachTo(name string, process driver.Process) error {
	f.CatchSignals()
	if f.Interactive() {
		f.Notef("attached to %s; %s detaches", name, DetachKey)
	}
	err := process.Attach(f.Ctx, driver.Streams{In: f.In, Out: f.Out, Err: f.Err})
	if errors.Is(err, context.Canceled) || errors.Is(err, driver.ErrEnded) {
		return nil
	}
	return err
}
