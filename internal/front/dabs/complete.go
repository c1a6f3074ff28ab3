package dabs

import (
	"slices"
	"strings"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/query"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trash"
	"paddock/internal/driver/targets"
	"paddock/internal/front/command"
	"paddock/internal/place/checkpoint"
)

func completions() command.Sources {
	engine, err := box.New(box.Config{})
	if err != nil {
		return nil
	}
	nodes := func(wanted func(node.Node) bool) command.Source {
		return command.Names(func([]string) ([]node.Node, error) {
			all, err := engine.Nodes.List()
			return slices.DeleteFunc(all, func(n node.Node) bool { return !wanted(n) || n.OfTask }), err
		}, describeNode)
	}
	recipes := command.Names(func([]string) ([]query.Recipe, error) {
		list, err := query.Recipes(engine)
		return list.Recipes, err
	}, func(r query.Recipe) string { return r.Name + "\t" + r.Description })
	boxes := nodes(func(n node.Node) bool { return n.Kind == node.Box || n.Task != nil })
	places := nodes(func(n node.Node) bool { _, err := engine.Places.Find(n.ID); return err == nil })
	// From the records alone: a status might have to come from a server.
	tasks := nodes(func(n node.Node) bool { return n.Task != nil })
	checkpoints := command.Names(func(args []string) ([]checkpoint.Checkpoint, error) {
		if len(args) == 0 {
			return nil, nil
		}
		place, err := engine.Places.Find(args[0])
		if err != nil {
			return nil, err
		}
		return engine.Places.Checkpoints(place)
	}, func(c checkpoint.Checkpoint) string { return c.ID + "\t" + c.Reason })
	return command.Sources{
		"checkpoints node": places, "rewind node": places, "sync node": places,
		"checkpoint": checkpoints, "--since": checkpoints, "--at": checkpoints,
		"task":      tasks,
		"recipe":    recipes,
		"node":      nodes(func(node.Node) bool { return true }),
		"exec node": boxes, "logs node": boxes, "net node": boxes, "allow node": boxes, "port node": boxes,
		"diff node": places, "land node": places, "check node": places, "pr node": places, "fork node": places, "--worktree": places,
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
		"name|path": func(args []string, typed string) []string {
			if recipe.IsPath(typed) || strings.HasPrefix(typed, ".") {
				return nil
			}
			return recipes(args, typed)
		},
		"id or name": command.Names(func([]string) ([]trash.Entry, error) { return engine.Trash.List() }, func(e trash.Entry) string { return e.Name }),
	}
}

func describeNode(n node.Node) string {
	if n.Task != nil {
		return n.ID + "\ttask of " + n.Recipe
	}
	return n.ID + "\t" + string(n.Kind)
}
