package dim

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/front/term"
)

func (a *app) transfer() (*project.Transfer, error) {
	login, err := a.login()
	if err != nil {
		return nil, err
	}
	paths, err := controller.Locate()
	if err != nil {
		return nil, err
	}
	var progress io.Writer
	if term.IsTerminal(a.Err) {
		progress = a.Err
	}
	return project.NewTransfer(paths.Root, login, progress)
}

// sync runs a fetch or a push, and lists the refs that it wrote.
func (a *app) sync(id forge.Repo, run func(*project.Transfer, project.Managed) ([]forge.Update, error)) error {
	managed, err := controller.RepoOpen.Do(a.Ctx, id)
	if err != nil {
		return err
	}
	transfer, err := a.transfer()
	if err != nil {
		return err
	}
	defer transfer.Close()
	updates, err := run(transfer, managed)
	if err != nil {
		return err
	}
	if len(updates) == 0 {
		a.Notef("Already up to date.")
	}
	table := term.NewTable()
	for _, update := range updates {
		table.Row(update.Ref, cmp.Or(forge.Abbrev(update.New), "pruned"))
	}
	return table.Print(a.Out)
}

func (a *app) repoFetchCommand() *cobra.Command {
	var prune bool
	cmd := a.Command("fetch PROJECT ALIAS", "Bring the origin's branches to upstream/*, and its tags", func(args []string) error {
		return a.sync(repoID(args), func(t *project.Transfer, repo project.Managed) ([]forge.Update, error) {
			return t.Fetch(a.Ctx, repo, prune)
		})
	})
	cmd.Flags().BoolVar(&prune, "prune", false, "delete the upstream/* branches that the origin no longer has")
	return cmd
}

func (a *app) repoPushCommand() *cobra.Command {
	cmd := a.Command("push PROJECT ALIAS SRC:DST...", "Send branches or tags to the origin, never forced", func(args []string) error {
		return a.sync(repoID(args), func(t *project.Transfer, repo project.Managed) ([]forge.Update, error) {
			return t.Push(a.Ctx, repo, args[2:])
		})
	})
	cmd.Example = "  dim repo push acme app refs/heads/main:refs/heads/main"
	return cmd
}
