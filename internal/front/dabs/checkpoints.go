package dabs

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/box/node"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/place"
	"paddock/internal/place/checkpoint"
)

// A listedCheckpoint is what `dabs checkpoints --json` says of one.
type listedCheckpoint struct {
	ID     string    `json:"id"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	Kept   bool      `json:"kept"`
	// Commit is the one that the files stood on. A copy has none.
	Commit  string   `json:"commit,omitempty"`
	LeftOut []string `json:"leftOut"`
}

func listed(c checkpoint.Checkpoint) listedCheckpoint {
	return listedCheckpoint{c.ID, c.Time, c.Reason, c.Kept, c.StandsOn(), append([]string{}, c.LeftOut...)}
}

func (a *app) checkpointsCommand() *cobra.Command {
	var save bool
	cmd := a.command("checkpoints [flags] <node>", "List the saved states of a task's files and commits", func(args []string) error {
		found, err := a.engine.Places.Find(args[0])
		if err != nil {
			return err
		}
		if save {
			return a.saveCheckpoint(found)
		}
		return a.listCheckpoints(found)
	})
	cmd.Long = "One is saved at the end of each turn, once a minute while files change, and before a sync or rewind.\n" +
		fmt.Sprintf("The first and up to %d more stay. Ignored files, and those over %d MiB, are not saved.", checkpoint.MostThinned, checkpoint.LargestFile>>20)
	cmd.Example = "  dabs checkpoints vat\n  dabs diff vat --since 3\n  dabs rewind vat 3"
	cmd.Flags().BoolVar(&save, "save", false, "save one now that is not thinned out, and print its id")
	return a.JSONFlag(cmd, "print an array of checkpoints, oldest first")
}

func (a *app) saveCheckpoint(n node.Node) error {
	a.CatchSignals()
	done := a.sayIfSlow("saving the files of %s", n.ID)
	var saved checkpoint.Checkpoint
	err := a.engine.Places.WithCheckpoints(a.Ctx, n, func(store *checkpoint.Store) (err error) {
		saved, err = store.Keep(a.Ctx, "on request")
		return err
	})
	done()
	if err != nil {
		return err
	}
	a.noteLeftOut(saved)
	return command.Result(a.Frame, listed(saved), "%s\n", saved.ID)
}

func (a *app) noteLeftOut(c checkpoint.Checkpoint) {
	if len(c.LeftOut) > 0 {
		a.Logf("checkpoint %s lacks these, which were too large or could not be read: %s", c.ID, term.Line(place.FirstFew(c.LeftOut)))
	}
}

func (a *app) listCheckpoints(n node.Node) error {
	all, err := a.engine.Places.Checkpoints(n)
	if err != nil {
		return err
	}
	var described []listedCheckpoint
	table := term.NewTable("ID", "SAVED", "COMMIT", "REASON")
	for _, c := range all {
		described = append(described, listed(c))
		reason := c.Reason
		if c.Kept {
			reason += " (kept)"
		}
		table.Row(c.ID, c.Time.Local().Format(time.DateTime), shortCommit(c.StandsOn()), reason)
	}
	switch {
	case a.JSON:
		return command.WriteJSONList(a.Out, described)
	case len(all) == 0:
		a.Printf("%s has no checkpoints yet; save one with: dabs checkpoints %[1]s --save\n", n.ID)
		return nil
	}
	defer a.noteLeftOut(all[len(all)-1])
	return table.Print(a.Out)
}

func shortCommit(id string) string {
	if id == "" {
		return "-"
	}
	return id[:12]
}
