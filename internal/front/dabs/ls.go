package dabs

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/query"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

type lsFlags struct{ inactive, all bool }

func (a *app) lsCommand() *cobra.Command {
	var flags lsFlags
	cmd := a.command("ls [flags]", "List projects, places and boxes", func([]string) error { return a.ls(flags) })
	cmd.Aliases = []string{"ps", "list"}
	cmd.Long = "A node is active while it, or one that stands on it, runs or holds files. A dot marks a space with files."
	cmd.Flags().BoolVar(&flags.inactive, "inactive", false, "list only the inactive nodes")
	cmd.Flags().BoolVarP(&flags.all, "all", "a", false, "list the inactive nodes too")
	return a.JSONFlag(cmd, "print an array of nodes, parents first")
}

func (a *app) ls(flags lsFlags) error {
	scope := query.Active
	switch {
	case flags.inactive && flags.all:
		return command.Usagef("--inactive and --all exclude each other")
	case flags.inactive:
		scope = query.Inactive
	case flags.all:
		scope = query.All
	}
	shown, hidden, err := query.Nodes(a.Ctx, a.engine, scope)
	if err != nil {
		return err
	}
	for _, n := range query.Flatten(shown) {
		a.warnAbout(n)
	}
	for _, folder := range a.engine.Places.HalfLanded() {
		a.Logf("warning: a landing was cut short, and some of its files are in %s; to take them back, run: dabs doctor", folder)
	}
	if a.JSON {
		return command.WriteJSONList(a.Out, query.Flatten(shown))
	}
	if err := printForest(a.Out, shown); err != nil {
		return err
	}
	switch {
	case hidden > 0:
		a.Printf("%d inactive (dabs ls --inactive)\n", hidden)
	case len(shown) > 0:
	case flags.inactive:
		a.Printf("no inactive subtrees\n")
	default:
		a.Printf("nothing here yet\n")
	}
	return nil
}

// warnAbout names what is wrong with a node, since a listing mends nothing.
func (a *app) warnAbout(n *query.Node) {
	if n.Damage != nil {
		a.Logf("warning: %v; remove the node with: dabs rm %s", n.Damage, term.Quote(n.ID))
	}
	if n.NeedsRepair && n.State == string(box.StateGone) {
		a.Logf("warning: %s has stopped, and its Git work may not have reached your repository; to finish that, run: dabs doctor", n.ID)
	} else if n.NeedsRepair {
		a.Logf("warning: an interrupted command left %s unfinished; to move it to the trash, run: dabs doctor", n.ID)
	}
}

// printForest draws the trees. Boxes without a place, and those of each server,
// come last under a heading.
func printForest(w io.Writer, roots []*query.Node) error {
	if len(roots) == 0 {
		return nil
	}
	sections := map[string][]*query.Node{}
	for _, n := range query.Flatten(roots) {
		if heading := headingOf(n); heading != "" {
			sections[heading] = append(sections[heading], n)
		}
	}
	table := term.NewTable("NODE", "KIND", "VOL", "HELD", "TMP", "STATE", "INFO")
	for _, root := range withoutHeading(roots) {
		addTree(table, root, "", "")
	}
	for _, heading := range slices.Sorted(maps.Keys(sections)) {
		table.Row(heading)
		for _, n := range sections[heading] {
			addTree(table, n, "", "")
		}
	}
	return table.Print(w)
}

func headingOf(n *query.Node) string {
	switch {
	case n.Server != "":
		return "server " + n.Server
	case n.Orphan && n.Kind == node.Box:
		return "no place"
	}
	return ""
}

func withoutHeading(nodes []*query.Node) []*query.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *query.Node) bool { return headingOf(n) != "" })
}

// addTree draws branch before the node's name, and indent before the branches of its children.
func addTree(table *term.Table, n *query.Node, branch, indent string) {
	table.Row(nodeRow(n, branch)...)
	children := slices.Concat(n.Unmanaged, withoutHeading(n.Children))
	for i, child := range children {
		if i == len(children)-1 {
			addTree(table, child, indent+"└─ ", indent+"   ")
		} else {
			addTree(table, child, indent+"├─ ", indent+"│  ")
		}
	}
}

func kindLabel(n *query.Node) string {
	if n.Kind == node.Box && n.Driver != "" {
		return "box (" + n.Driver + ")"
	}
	return string(n.Kind)
}

func nodeRow(n *query.Node, branch string) []string {
	row := []string{branch + cmp.Or(n.ID, "(unmanaged)"), kindLabel(n)}
	for _, space := range node.Spaces() {
		mark := ""
		if slices.Contains(n.Holds, space) {
			mark = "●"
		}
		row = append(row, mark)
	}
	info := term.Tilde(n.Location)
	if n.Kind == node.Box && n.State == string(box.StateLive) {
		info = "dabs exec " + n.Instance + " bash"
	}
	if n.Kind == node.Box && n.Task != nil {
		info = "dabs attach " + n.Parent
		if n.Task.Status == box.Stopped {
			info = "dabs resume " + n.Parent
		}
	}
	if n.Server != "" {
		info += " (on " + n.Parent + ")"
	}
	return append(row, stateLabel(n), info)
}

// stateLabel gives a task's status on the line of its box or, if it has none, on its own.
func stateLabel(n *query.Node) string {
	if n.Task != nil && n.Kind == node.Box {
		return statusLabel(*n.Task)
	}
	state := n.State + n.Git
	if n.State != "" && n.Git != "" {
		state = n.State + " (" + n.Git + ")"
	}
	if n.Exit != nil {
		state += fmt.Sprintf(" (exit %d)", *n.Exit)
	}
	if n.Task != nil && !slices.ContainsFunc(n.Children, func(child *query.Node) bool { return child.Task == n.Task }) {
		state = strings.TrimSuffix(statusLabel(*n.Task)+", "+state, ", ")
	}
	return state
}

func statusLabel(standing box.Standing) string {
	if standing.Exit != nil {
		return fmt.Sprintf("%s (exit %d)", standing.Status, *standing.Exit)
	}
	return string(standing.Status)
}
