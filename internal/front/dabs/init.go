package dabs

import (
	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/recipe"
	"paddock/internal/front/term"
)

func (a *app) initCommand() *cobra.Command {
	var show bool
	cmd := a.Command("init [flags]", "Write a commented dabs.yaml to start from", func([]string) error {
		cwd, err := box.Cwd()
		if err != nil {
			return err
		}
		if show {
			a.Printf("%s", recipe.Starter(cwd))
			return nil
		}
		path, err := recipe.WriteStarter(cwd)
		if err == nil {
			a.Printf("wrote %s; try it with: dabs recipe dev\n", term.Line(term.Tilde(path)))
		}
		return err
	})
	cmd.Long = "Its recipe works on a new worktree at the top of a Git repository, and on a copy elsewhere."
	cmd.Flags().BoolVar(&show, "print", false, "print it, and write nothing")
	return cmd
}
