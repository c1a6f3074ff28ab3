package dabs

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/place/checkout"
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
	if flags.inactive && flags.all {
		return command.Usagef("--inactive and --all exclude each other")
	}
	trees, err := a.engine.Forest()
	if err != nil {
		return err
	}
	a.engine.LookOutside(a.Ctx, trees)
	shown, hidden := trees, 0
	switch {
	case flags.inactive:
		shown = box.Inactive(trees)
	case !flags.all:
		shown = slices.DeleteFunc(slices.Clone(trees), func(t *box.Tree) bool { return !t.Active })
		hidden = len(trees) - len(shown)
	}
	a.engine.GlanceAtWorktrees(a.Ctx, shown)
	box.Walk(shown, func(t *box.Tree) {
		if t.Damage != nil {
			a.Logf("warning: %v; remove the node with: dabs rm %s", t.Damage, term.Quote(t.ID))
		}
	})
	if a.JSON {
		return command.WriteJSONList(a.Out, describeTrees(a.Ctx, shown))
	}
	if err := printForest(a.Ctx, a.Out, shown); err != nil {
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

// describeTrees lists the nodes in the order of box.Walk.
func describeTrees(ctx context.Context, trees []*box.Tree) []nodeJSON {
	var nodes []nodeJSON
	box.Walk(trees, func(t *box.Tree) {
		n := describeNode(t)
		if t.Work != nil {
			n.State, n.Git = t.Work.State, t.Work.Signal
		}
		nodes = append(nodes, n)
	})
	box.InParallel(len(nodes), func(i int) {
		if nodes[i].Kind == node.Project {
			nodes[i].Git = checkout.Signal(ctx, nodes[i].Location)
		}
	})
	return nodes
}

func printForest(ctx context.Context, w io.Writer, trees []*box.Tree) error {
	if len(trees) == 0 {
		return nil
	}
	var placed, placeless []*box.Tree
	onServers := map[string][]*box.Tree{}
	for _, t := range takeRemote(trees, onServers) {
		if t.Orphan && t.Kind == node.Box {
			placeless = append(placeless, t)
		} else {
			placed = append(placed, t)
		}
	}
	table := term.NewTable("NODE", "KIND", "VOL", "HELD", "TMP", "STATE", "INFO")
	addTrees(ctx, table, placed)
	if len(placeless) > 0 {
		table.Row("no place")
		addTrees(ctx, table, placeless)
	}
	for _, server := range slices.Sorted(maps.Keys(onServers)) {
		table.Row("server " + server)
		addTrees(ctx, table, onServers[server])
	}
	return table.Print(w)
}

// takeRemote copies trees without their boxes on servers, which it sorts into onServers.
func takeRemote(trees []*box.Tree, onServers map[string][]*box.Tree) (local []*box.Tree) {
	for _, t := range trees {
		if t.Server != "" {
			onServers[t.Target] = append(onServers[t.Target], t)
			continue
		}
		rest := *t
		rest.Children = takeRemote(t.Children, onServers)
		local = append(local, &rest)
	}
	return local
}

func addTrees(ctx context.Context, table *term.Table, roots []*box.Tree) {
	nodes := describeTrees(ctx, roots)
	var add func(t *box.Tree, branch, stem string)
	add = func(t *box.Tree, branch, stem string) {
		table.Row(nodeRow(nodes[0], branch)...)
		nodes = nodes[1:]
		for i, outside := range t.Unmanaged {
			twig := "├─ "
			if i == len(t.Unmanaged)-1 && len(t.Children) == 0 {
				twig = "└─ "
			}
			table.Row(nodeRow(nodeJSON{ID: "(unmanaged)", Kind: node.Worktree, State: outside.State, Git: outside.Signal, Location: outside.Path}, stem+twig)...)
		}
		for i, child := range t.Children {
			if i == len(t.Children)-1 {
				add(child, stem+"└─ ", stem+"   ")
			} else {
				add(child, stem+"├─ ", stem+"│  ")
			}
		}
	}
	for _, root := range roots {
		add(root, "", "")
	}
}

func kindLabel(n nodeJSON) string {
	if n.Kind == node.Box && n.Driver != "" {
		return "box (" + n.Driver + ")"
	}
	return string(n.Kind)
}

func nodeRow(n nodeJSON, branch string) []string {
	row := []string{branch + n.ID, kindLabel(n)}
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
	if n.Server != "" {
		info += " (on " + n.Parent + ")"
	}
	if n.State != "" && n.Git != "" {
		n.Git = " (" + n.Git + ")"
	}
	return append(row, n.State+n.Git, info)
}
