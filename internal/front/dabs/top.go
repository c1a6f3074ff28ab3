package dabs

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"paddock/internal/front/term"
	"paddock/internal/front/top"
)

func (a *app) topCommand() *cobra.Command {
	var all bool
	cmd := a.command("top [flags]", "Watch the tasks live, and answer, review or land them", func([]string) error { return a.top(all) })
	cmd.Long = "It shows the selected task's screen. Enter attaches, r replies, d shows the diff,\n" +
		"a allows a host, l lands, x removes, ? explains every key, and q quits."
	cmd.Flags().BoolVarP(&all, "all", "a", false, "show the tasks of every repository")
	return cmd
}

func (a *app) top(all bool) error {
	if !term.IsTerminal(a.In) || !term.IsTerminal(a.Out) || os.Getenv("TERM") == "dumb" {
		return errors.New("top needs a terminal: for a list that is printed once, run dabs tasks")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	title := "every repository"
	if !all {
		here, _ := os.Getwd()
		title = term.Tilde(here)
	}
	a.note = func(string) {} // it would be written across the list
	return top.Run(a.Ctx, top.Config{
		Tasks: a.tasks, Scope: scopeOf(all), Title: title, In: a.In, Out: a.Out, Program: self, HasPager: a.FindPager().IsOn(),
	})
}
