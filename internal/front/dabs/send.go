package dabs

import (
	"github.com/spf13/cobra"
)

func (a *app) sendCommand() *cobra.Command {
	cmd := a.command("send <task> <text...>", "Type a message and Enter for a task", func(args []string) error { return a.send(args[0], args[1:]) })
	cmd.Long = "If the agent is still starting, it waits until that can read. A text of - is read from stdin."
	cmd.Example = "  dabs send vat 'round to whole cents'\n  git log -1 | dabs send vat -"
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func (a *app) send(name string, words []string) error {
	text, err := a.ReadMessage(words)
	if err != nil {
		return err
	}
	a.CatchSignals()
	done := a.sayIfSlow("waiting until %s can read the message", name)
	defer done()
	return a.tasks.Send(a.Ctx, name, text)
}
