package command

import (
	"context"
	"errors"
	"io"
	"strings"

	"paddock/internal/driver"
	"paddock/internal/front/term"
)

// AttachTo shows a detached command on our terminal, and says which key detaches.
// It returns nil after that key, a signal, a hang-up or the command's end, so the
// caller asks the command how it stands. Without a terminal, or for a command that
// has ended, it prints the screen as text.
func (f *Frame) AttachTo(name string, process driver.Process) error {
	f.CatchSignals()
	if !term.IsTerminal(f.In) || !term.IsTerminal(f.Out) {
		return f.printScreen(process)
	}
	f.Notef("attached to %s; %s detaches", name, driver.DetachKey)
	err := process.Attach(f.Ctx, driver.Streams{In: f.In, Out: f.Out, Err: f.Err})
	switch {
	case errors.Is(err, driver.ErrEnded):
		return f.printScreen(process)
	case errors.Is(err, context.Canceled):
		return nil
	}
	return err
}

func (f *Frame) printScreen(process driver.Process) error {
	screen, err := process.Screen(f.Ctx)
	if text := strings.TrimRight(strings.Join(screen.Lines, "\n"), " \n"); text != "" {
		f.Printf("%s\n", text)
	}
	return err
}

// ReadMessage returns the text that the words of a send stand for. A lone - is the input.
func (f *Frame) ReadMessage(words []string) (string, error) {
	text := strings.Join(words, " ")
	switch {
	case text == "--":
		return "", Usagef("send needs a text after --")
	case words[0] == "--":
		text = strings.Join(words[1:], " ")
	case text == "-":
		// Two bytes more, so that a text that is too long stays so without its last newline.
		data, err := io.ReadAll(io.LimitReader(f.In, driver.MaxMessage+2))
		if err != nil {
			return "", err
		}
		text = strings.TrimSuffix(string(data), "\n")
	}
	return text, nil
}
