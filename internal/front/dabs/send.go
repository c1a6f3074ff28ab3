package dabs

import (
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/driver"
	"paddock/internal/front/command"
)

func (a *app) sendCommand() *cobra.Command {
	cmd := a.command("send <task> <text...>", "Type a message and Enter for a task", func(args []string) error { return a.send(args[0], args[1:]) })
	cmd.Long = "If the agent is still starting, it waits until that can read. A text of - is read from stdin."
	cmd.Example = "  dabs send vat 'round to whole cents'\n  git log -1 | dabs send vat -"
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (a *app) send(name string, words []string) error {
	text := strings.Join(words, " ")
	switch {
	case text == "--":
		return command.Usagef("send needs a text after --")
	case words[0] == "--":
		text = strings.Join(words[1:], " ")
	case text == "-":
		// Two bytes more, so that a text that is too long stays so without its last newline.
		data, err := io.ReadAll(io.LimitReader(a.In, driver.MaxMessage+2))
		if err != nil {
			return err
		}
		text = strings.TrimSuffix(string(data), "\n")
	}
	a.CatchSignals()
	if a.Interactive() {
		slow := time.AfterFunc(2*time.Second, func() { a.Notef("waiting until %s can read the message", name) })
		defer slow.Stop()
	}
	return a.tasks.Send(a.Ctx, name, text)
}
