package query

import (
	"context"
	"encoding/json"

	"paddock/internal/box"
	"paddock/internal/box/recipe"
	"paddock/internal/sys/cgroup"
)

// A Detail is one node in full.
type Detail struct {
	*Node
	Appended   []string       `json:"appended,omitempty"`
	RecipeSpec *recipe.Recipe `json:"recipeSpec,omitempty"`
	// RecipeNote says why RecipeSpec is not the recipe as it was at the boot.
	RecipeNote string       `json:"recipeNote,omitempty"`
	Usage      cgroup.Usage `json:"usage,omitzero"`
}

// Info describes the node that a handle means.
func Info(ctx context.Context, e *box.Engine, handle string) (Detail, error) {
	n, err := e.Nodes.Find(handle)
	if err != nil {
		return Detail{}, err
	}
	d := Detail{Node: Each(ctx, e, n)[0], Appended: n.Extra, Usage: e.Boxes.Usage(n)}
	if n.Recipe != "" && (json.Unmarshal(n.RecipeSpec, &d.RecipeSpec) != nil || d.RecipeSpec == nil) {
		d.RecipeSpec, d.RecipeNote = currentRecipe(e, n.Recipe)
	}
	return d, nil
}

// currentRecipe is for a node whose record has no copy of its recipe.
func currentRecipe(e *box.Engine, name string) (spec *recipe.Recipe, note string) {
	list, err := Recipes(e, name)
	if err != nil {
		return nil, "no snapshot, and the name is unknown here"
	}
	return &list.Recipes[0].Spec, "no snapshot; this is its current definition"
}
