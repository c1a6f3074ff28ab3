package dabs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/front/term"
	"paddock/internal/place/checkout"
)

func (a *app) worktreesCommand() *cobra.Command {
	var asJSON, stat bool
	command := &cobra.Command{
		Use: "worktrees [flags] [ls | diff <node>]", Aliases: []string{"worktree"}, Args: takes(0, 2),
		Short: "List worktrees, or show the work in a worktree or copy",
		Long: "A worktree is unmerged while it has commits, under any ref, that would be lost with it,\n" +
			"has work while it has uncommitted or unreadable files, and is otherwise no-diff.\n" +
			"diff also takes a box, meaning the place under it.",
		Example: "  dabs worktrees\n  dabs worktrees diff api --stat",
		RunE: a.withEngine(func(ctx context.Context, args []string) error {
			switch {
			case len(args) == 2 && args[0] == "diff":
				return a.diff(newSession(ctx).ctx, args[1], stat, asJSON)
			case len(args) == 1 && args[0] == "diff":
				return usagef("worktrees diff needs a node")
			case len(args) == 2 || (len(args) == 1 && args[0] != "ls"):
				return usagef("unexpected argument %q", args[len(args)-1])
			case stat:
				return usagef("--stat goes with diff")
			}
			return a.listWorktrees(ctx, asJSON)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON: for diff, the changed files and those to look at first")
	command.Flags().BoolVar(&stat, "stat", false, "sum up the diff by file")
	return command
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

func (a *app) listWorktrees(ctx context.Context, asJSON bool) error {
	forest, err := a.engine.Forest()
	if err != nil {
		return err
	}
	var all []worktreeJSON
	for _, t := range a.engine.LookAtWorktrees(ctx, forest) {
		w := worktreeJSON{t.ID, box.Location(t.Node), cmp.Or(t.Work.Branch, t.Worktree.Branch), t.Worktree.Repo, t.Recipe, *t.Work, []string{}, nil}
		for _, live := range t.LiveBoxes() {
			w.Boxes, w.states = append(w.Boxes, live.Instance), append(w.states, live.Instance+" "+describeNode(live).State)
		}
		all = append(all, w)
	}
	if asJSON {
		return term.JSONList(a.Out, all)
	} else if len(all) == 0 {
		a.say("no worktrees\n")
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
