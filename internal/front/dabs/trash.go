package dabs

import (
	"context"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/trash"
	"paddock/internal/front/term"
)

func (a *app) trashCommand() *cobra.Command {
	var empty, asJSON bool
	command := &cobra.Command{
		Use: "trash [flags]", Args: takes(0, 0),
		Short: "List what rm took and restore can bring back",
		Long: "Entries stay for seven days. Past 10 GiB, or the size in " + trash.CapVariable + ",\n" +
			"rm deletes the oldest and names them, but never what it has itself put there.",
		RunE: a.withEngine(func(context.Context, []string) error { return a.trash(empty, asJSON) }),
	}
	command.Flags().BoolVar(&empty, "empty", false, "delete every entry for good")
	command.Flags().BoolVar(&asJSON, "json", false, "print an array of entries, oldest first")
	return command
}

func (a *app) trash(empty, asJSON bool) error {
	list := a.engine.ListTrash
	if empty {
		list = a.engine.EmptyTrash
	}
	entries, err := list()
	switch {
	case err != nil && len(entries) == 0:
	case asJSON:
		_ = term.JSONList(a.Out, entries)
	case len(entries) == 0:
		a.say("the trash is empty\n")
	case empty:
		for _, entry := range entries {
			a.say("%s deleted (%s)\n", entry.ID, units.BytesSize(float64(entry.Bytes)))
		}
	default:
		table := term.NewTable("NAME", "KIND", "SIZE", "REMOVED", "EXPIRES", "ID")
		for _, entry := range entries {
			table.Row(entry.Name, entry.Kind, units.BytesSize(float64(entry.Bytes)),
				entry.Removed.Local().Format(time.DateTime), entry.Expires.Local().Format(time.DateOnly), entry.ID)
		}
		_ = table.Print(a.Out)
	}
	return err
}

func (a *app) restoreCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "restore [flags] <id or name>", Args: takes(1, 1),
		Short: "Bring a node back from the trash",
		Long:  "A name means its newest entry. A box comes back stopped, with the files of its spaces.",
		RunE: a.withEngine(func(ctx context.Context, args []string) error {
			n, err := a.engine.Restore(newSession(ctx).ctx, args[0])
			if err != nil {
				return err
			} else if asJSON {
				return term.JSON(a.Out, describeNode(a.engine.Inspect(n)))
			}
			a.say("%s restored: %s\n", n.ID, box.Location(n))
			return nil
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "describe the node as JSON")
	return command
}
