package dabs

import (
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/query"
	"paddock/internal/box/trash"
	"paddock/internal/front/command"
	"paddock/internal/sys/cgroup"
)

func (a *app) trashCommand() *cobra.Command {
	var empty bool
	cmd := a.command("trash [flags]", "List what rm took and restore can bring back", func([]string) error {
		if empty {
			return a.emptyTrash()
		}
		return a.listTrash()
	})
	cmd.Long = "Entries stay for seven days. Past 10 GiB, or the size in " + trash.CapVariable + ",\n" +
		"rm deletes the oldest and names them, but never what it has itself put there."
	cmd.Flags().BoolVar(&empty, "empty", false, "delete every entry for good")
	return a.JSONFlag(cmd, "print an array of entries, oldest first")
}

func (a *app) listTrash() error {
	entries, err := a.engine.Trash.List()
	if err != nil {
		return err
	}
	header := []string{"NAME", "KIND", "SIZE", "REMOVED", "EXPIRES", "ID"}
	return command.ListOr(a.Frame, entries, "the trash is empty", header, func(e trash.Entry) []string {
		return []string{e.Name, e.Kind, cgroup.Size(e.Bytes), e.Removed.Local().Format(time.DateTime), e.Expires.Local().Format(time.DateOnly), e.ID}
	})
}

// emptyTrash names what is gone even if some entries could not be deleted.
func (a *app) emptyTrash() error {
	deleted, err := a.engine.Trash.Empty()
	switch {
	case err != nil && len(deleted) == 0:
	case a.JSON:
		_ = command.WriteJSONList(a.Out, deleted)
	case len(deleted) == 0:
		a.Printf("the trash is empty\n")
	default:
		for _, entry := range deleted {
			a.Printf("%s deleted (%s)\n", entry.ID, cgroup.Size(entry.Bytes))
		}
	}
	return err
}

func (a *app) restoreCommand() *cobra.Command {
	cmd := a.command("restore [flags] <id or name>", "Bring a node back from the trash", func(args []string) error {
		a.CatchSignals()
		a.engine.Remover.Repair()
		n, err := a.engine.Trash.Restore(a.Ctx, args[0])
		if err != nil {
			return err
		}
		return command.Result(a.Frame, query.Brief(a.engine, n), "%s restored: %s\n", n.ID, box.Location(n))
	})
	cmd.Long = "A name means its newest entry. A box comes back stopped, with the files of its spaces."
	return a.JSONFlag(cmd, "describe the node as JSON")
}
