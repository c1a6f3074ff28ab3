package dabs

import (
	"strings"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/query"
	"paddock/internal/box/recipe"
	"paddock/internal/driver/targets"
	"paddock/internal/front/command"
)

func completions() command.Sources {
	engine, err := box.New(box.Config{})
	if err != nil {
		return nil
	}
	nodes := func(wanted func(node.Node) bool) command.Source {
		return func([]string, string) []string {
			names := []string{}
			all, _ := engine.Nodes.List()
			for _, n := range all {
				if wanted(n) {
					names = append(names, n.ID+"\t"+string(n.Kind))
				}
			}
			return names
		}
	}
	boxes := nodes(func(n node.Node) bool { return n.Kind == node.Box })
	places := nodes(func(n node.Node) bool { _, err := engine.Places.Find(n.ID); return err == nil })
	return command.Sources{
		"node":      nodes(func(node.Node) bool { return true }),
		"exec node": boxes, "logs node": boxes, "net node": boxes, "allow node": boxes, "port node": boxes,
		"land node": places, "fork node": places, "--worktree": places,
		"serve": command.Words("serve"), "--target": command.Words(targets.New(engine.Dir, engine.Note).Names()...),
		"dabs worktrees": func(args []string, typed string) []string {
			switch {
			case len(args) == 0:
				return []string{"ls", "diff"}
			case len(args) == 1 && args[0] == "diff":
				return places(args, typed)
			}
			return []string{}
		},
		"name|path":  func(_ []string, typed string) []string { return recipeNames(engine, typed) },
		"id or name": func([]string, string) []string { return trashedNames(engine) },
	}
}

func recipeNames(engine *box.Engine, typed string) []string {
	list, err := query.Recipes(engine)
	if err != nil || recipe.IsPath(typed) || strings.HasPrefix(typed, ".") {
		return nil
	}
	var names []string
	for _, r := range list.Recipes {
		names = append(names, r.Name+"\t"+r.Description)
	}
	return names
}

func trashedNames(engine *box.Engine) []string {
	names := []string{}
	entries, _ := engine.Trash.List()
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}
