package recipe

import (
	"slices"
	"strings"

	"paddock/internal/change/check"
	"paddock/internal/sys/yamlfile"
)

// A TaskBlock is the task key of a project's file: what any agent needs on that project.
type TaskBlock struct {
	Recipe
	Position Position
	// Base is the file's folder.
	Base    string
	written *yamlfile.Node
	// Offered is the dev container that the user has accepted for recipes on the shell image.
	Offered *Image
	// Checks are as this file has them. Those that run are the base branch's: see ChecksIn.
	Checks []check.Command
}

// A TaskLayer is a TaskBlock as it lies on one recipe.
type TaskLayer struct {
	TaskBlock
	// Below is the recipe without it.
	Below Recipe
}

func readTask(n *yamlfile.Node, what string) (*TaskBlock, error) {
	block := &TaskBlock{Position: positionOf(n)}
	keys := append(block.onlyKeys("image", "tools", "setup", "env", "ports", "egress", "resources"), yamlfile.Into("check", &block.Checks, readChecks))
	if err := n.Fields(what, keys...); err != nil {
		return nil, err
	}
	for _, port := range block.Ports {
		if _, box, fixed := strings.Cut(port, ":"); fixed {
			return nil, valueOf(n, "ports").Errorf("tasks run side by side, and only one could have the port %s: write just %s, and each gets a free port", port, box)
		}
	}
	// The block takes nothing away from a recipe, as when all the items of a key are commented out.
	written := *n
	written.Entries = slices.DeleteFunc(slices.Clone(n.Entries), func(e yamlfile.Entry) bool { return isEmpty(e.Value) || e.Key.Value == "check" })
	if len(written.Entries) == 0 && len(block.Checks) == 0 {
		return nil, nil
	}
	block.written = &written
	return block, nil
}

// Task returns the project's task block, or nil.
func (r *Registry) Task() *TaskBlock {
	offer := r.Offer()
	if offer == nil || offer.Answer() != Accepted {
		return r.task
	}
	block := TaskBlock{Position: Position{File: offer.File, Line: 1}, Base: offer.Project, written: &yamlfile.Node{Kind: yamlfile.Map}}
	if r.task != nil {
		block = *r.task
	}
	block.Offered = &Image{Devcontainer: ".", Base: offer.Project}
	return &block
}

// FindForTask is Find with the project's task block laid over the recipe.
func (r *Registry) FindForTask(argument string) (Entry, error) {
	entry, err := r.Find(argument)
	if err != nil {
		return entry, err
	}
	return r.Task().Over(entry)
}

// Over lays the block over a recipe. A nil block, or a recipe with no box, gives the recipe as it is.
func (t *TaskBlock) Over(entry Entry) (_ Entry, err error) {
	if t == nil || entry.Image == nil {
		return entry, nil
	}
	entry.Task = &TaskLayer{TaskBlock: *t, Below: entry.Recipe}
	over := Entry{Recipe: t.Recipe, Base: t.Base}.seenFrom(entry.Base)
	entry.Recipe, err = merge(entry.Recipe, over, t.written, "recipe "+entry.Name+" with this task block")
	if t.Offered != nil && entry.TakesOffer() {
		entry.Image, entry.Task.Image = t.Offered, t.Offered
	}
	return entry, err
}
