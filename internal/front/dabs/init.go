package dabs

import (
	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/recipe"
	"paddock/internal/front/term"
)

func (a *app) initCommand() *cobra.Command {
	var show bool
	command := &cobra.Command{
		Use: "init [flags]", Short: "Write a commented dabs.yaml to start from", Args: takes(0, 0),
		Long: "Its recipe works on a new worktree at the top of a Git repository, and on a copy elsewhere.",
		RunE: func(*cobra.Command, []string) error {
			cwd, err := box.Cwd()
			if err != nil {
				return err
			} else if show {
				a.say("%s", recipe.Starter(cwd))
				return nil
			}
			path, err := recipe.WriteStarter(cwd)
			if err == nil {
				a.say("wrote %s; try it with: dabs recipe dev\n", term.Line(term.Tilde(path)))
			}
			return err
		},
	}
	command.Flags().BoolVar(&show, "print", false, "print it, and write nothing")
	return command
}
