package dabs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/place/checkout"
)

func (a *app) worktreesCommand() *cobra.Command {
	var stat bool
	cmd := a.command("worktrees [flags] [ls | diff <node>]", "List worktrees, or show the work in a worktree or copy", func(args []string) error {
		switch {
		case len(args) == 2 && args[0] == "diff":
			a.CatchSignals()
			return a.diff(args[1], stat)
		case len(args) == 1 && args[0] == "diff":
			return command.Usagef("worktrees diff needs a node")
		case len(args) == 2 || (len(args) == 1 && args[0] != "ls"):
			return command.Usagef("unexpected argument %q", args[len(args)-1])
		case stat:
			return command.Usagef("--stat goes with diff")
		}
		return a.listWorktrees()
	})
	cmd.Args = command.Takes(0, 2)
	cmd.Aliases = []string{"worktree"}
	cmd.Long = "A worktree is unmerged while it has commits, under any ref, that would be lost with it,\n" +
		"has work while it has uncommitted or unreadable files, and is otherwise no-diff.\n" +
		"diff also takes a box, meaning the place under it."
	cmd.Example = "  dabs worktrees\n  dabs worktrees diff api --stat"
	cmd.Flags().BoolVar(&stat, "stat", false, "sum up the diff by file")
	return a.JSONFlag(cmd, "print JSON: for diff, the changed files and those to look at first")
}

type worktreeJSON struct {
	ID       string `json:"id"`
	Location string `json:"location"`
	Branch   string `json:"branch"`
	Repo     string `json:"repo"`
	Recipe   string `json:"recipe"`
	checkout.Work
	Boxes []string `json:"boxes"` // instances of those that may be live
	// states has each of them with its state.
	states []string
}

func (a *app) listWorktrees() error {
	forest, err := a.engine.Forest()
	if err != nil {
		return err
	}
	var all []worktreeJSON
	for _, t := range a.engine.LookAtWorktrees(a.Ctx, forest) {
		w := worktreeJSON{t.ID, box.Location(t.Node), cmp.Or(t.Work.Branch, t.Worktree.Branch), t.Worktree.Repo, t.Recipe, *t.Work, []string{}, nil}
		for _, live := range t.LiveBoxes() {
			w.Boxes, w.states = append(w.Boxes, live.Instance), append(w.states, live.Instance+" "+describeNode(live).State)
		}
		all = append(all, w)
	}
	if a.JSON {
		return command.WriteJSONList(a.Out, all)
	} else if len(all) == 0 {
		a.Printf("no worktrees\n")
		return nil
	}
	table := term.NewTable("NAME", "WORKTREE", "STATE", "DETAIL")
	for _, w := range all {
		boxes := "no box"
		if len(w.Boxes) > 0 {
			boxes = "box " + strings.Join(w.states, ", ")
		}
		detail := fmt.Sprintf("branch %s · recipe %s · uncommitted=%t ahead=%d", w.Branch, w.Recipe, w.Uncommitted, w.Ahead)
		if len(w.Unreadable) > 0 {
			detail += " · cannot read " + checkout.Some(w.Unreadable)
		}
		detail += " · " + boxes
		if other := slices.Concat(w.Side, w.Nested); len(other) > 0 {
			detail += " · also " + checkout.Some(other)
		}
		table.Row(w.ID, term.Tilde(w.Location), w.State, detail)
	}
	return table.Print(a.Out)
}
