package task

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"paddock/internal/box"
	"paddock/internal/driver"
)

// CheckMessage refuses a text that is not to be sent. An empty one would be a
// bare Enter, which accepts whatever an agent is asking.
func CheckMessage(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("the message is empty: give some text, or attach to press a key")
	case len(text) > driver.MaxMessage:
		return fmt.Errorf("the message is longer than %d KiB: put it in a file, and send the file's name", driver.MaxMessage>>10)
	}
	return nil
}

// Send types a message and Enter on a task's terminal, once its command can read
// that. A Wait that follows returns when the turn that the message began is over.
func (ts *Tasks) Send(ctx context.Context, name, text string) error {
	if err := CheckMessage(text); err != nil {
		return err
	}
	t, err := ts.Find(ctx, name)
	if err != nil {
		return err
	}
	if err := t.AwaitPrepared(ctx); err != nil {
		return err
	}
	process, err := t.Process()
	if err != nil {
		return err
	}
	if t.Status != box.Exited {
		err = process.Send(ctx, text)
	}
	if t.Status == box.Exited || errors.Is(err, driver.ErrEnded) {
		return fmt.Errorf("the command of %s has ended, so nothing was sent: start it again with dabs resume %[1]s", t.Name)
	}
	return err
}
