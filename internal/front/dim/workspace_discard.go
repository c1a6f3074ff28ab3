package dim

import (
	"slices"
	"time"

	"paddock/internal/place/clone"

	"github.com/spf13/cobra"

	"paddock/internal/box/trash"
	"paddock/internal/dim/workspace"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

func (a *app) discardCommand() *cobra.Command {
	var purge bool
	cmd := a.Command("discard WORKSPACE", "End a workspace and its credentials, and move its files to the trash", a.withWorkspaces(func(args []string) error {
		name, what := args[0], "move workspace "+args[0]+" to the trash"
		if purge {
			what = "delete workspace " + name + " for good"
		}
		w, err := a.workspaces.Get(name)
		if err != nil && purge {
			if entries, none := a.workspaces.Engine.Trash.Find(name); none == nil {
				if err := a.confirm(a.yes, "delete what the trash has of "+name+" for good"); err != nil {
					return err
				}
				_, err := a.workspaces.Engine.Trash.Delete(entries)
				return err
			}
		}
		if err != nil {
			return err
		}
		a.tellUnpushed(w)
		if !purge {
			evictions, err := a.workspaces.PreviewDiscard(w)
			if err != nil {
				return err
			}
			for _, eviction := range evictions {
				a.Notef("%s", eviction)
			}
		}
		if err := a.confirm(a.yes, what); err != nil {
			return err
		}
		a.CatchSignals()
		entry, err := a.workspaces.Discard(a.Ctx, name, purge)
		if entry.ID != "" {
			a.Notef("Discarded %s. `dim workspace restore %[1]s` brings it back until %s.", name, entry.Expires.Local().Format(time.DateOnly))
		} else if err == nil {
			a.Notef("Deleted %s for good.", name)
		}
		return err
	}))
	cmd.Flags().BoolVar(&purge, "purge", false, "delete it for good, or delete what the trash has of it")
	return a.yesFlag(cmd)
}

func (a *app) tellUnpushed(w *workspace.Workspace) {
	found, err := a.workspaces.Clone(w).Work(a.Ctx)
	for _, work := range found.Unpushed {
		if summary := workspace.Summary(work); summary != "" {
			a.Notef("Not pushed from %s: %s", term.Line(work.Path), summary)
		}
		details := work.Details
		// Commits on the branch that is checked out need no directions.
		if !slices.Equal(work.Refs, []string{"work on " + work.Branch}) {
			details = slices.Concat(details, work.Refs)
		}
		for _, detail := range details {
			a.Notef("  %s", term.Line(detail))
		}
	}
	for _, path := range found.Unreadable {
		a.Notef("Cannot be read, and may hold work: %s", term.Line(path))
	}
	if err != nil {
		a.Notef("Workspace %s may have unpushed work that cannot be listed: %v", w.Name, err)
	}
}

// findUnpushedCommand is what discard runs in a box of its own.
func (a *app) findUnpushedCommand() *cobra.Command {
	cmd := a.Command("find-unpushed", "Find unpushed work, inside a box", func([]string) error {
		return clone.AnswerSearch(a.Ctx, a.In, a.Out)
	})
	cmd.Hidden = true
	return cmd
}

func (a *app) listDiscarded([]string) error {
	entries, err := a.workspaces.Engine.Trash.List()
	if err != nil {
		return err
	}
	return command.List(a.Frame, entries, []string{"name", "id", "discarded", "expires", "size"}, func(e trash.Entry) []string {
		return []string{e.Name, e.ID, e.Removed.Local().Format(time.DateTime), e.Expires.Local().Format(time.DateTime), term.Size(e.Bytes)}
	})
}
