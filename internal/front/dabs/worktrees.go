package dabs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box/query"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/place"
)

func (a *app) worktreesCommand() *cobra.Command {
	var stat bool
	cmd := a.command("worktrees [flags] [ls | diff <node>]", "List worktrees, or show the work in a worktree or copy", func(args []string) error {
		switch {
		case len(args) == 2 && args[0] == "diff":
			a.CatchSignals()
			return a.diff(args[1], diffOptions{stat: stat})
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

func (a *app) listWorktrees() error {
	all, err := query.Worktrees(a.Ctx, a.engine)
	if err != nil {
		return err
	}
	return command.ListOr(a.Frame, all, "no worktrees", []string{"NAME", "WORKTREE", "STATE", "DETAIL"}, worktreeRow)
}

func worktreeRow(w query.Worktree) []string {
	detail := fmt.Sprintf("branch %s · recipe %s · uncommitted=%t ahead=%d", w.Branch, w.Recipe, w.Uncommitted, w.Ahead)
	if len(w.Unreadable) > 0 {
		detail += " · cannot read " + place.FirstFew(w.Unreadable)
	}
	var boxes []string
	for _, b := range w.Boxes {
		boxes = append(boxes, b.Instance+" "+b.State)
	}
	if len(boxes) > 0 {
		detail += " · box " + strings.Join(boxes, ", ")
	} else {
		detail += " · no box"
	}
	if other := slices.Concat(w.OtherRefs, w.Nested); len(other) > 0 {
		detail += " · also " + place.FirstFew(other)
	}
	return []string{w.ID, term.Tilde(w.Location), w.State, detail}
}
