package query

import (
	"paddock/internal/box"
	"paddock/internal/box/recipe"
)

// A Recipe is one that applies in the current directory.
type Recipe struct {
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Origin      recipe.Layer  `json:"origin"`
	File        string        `json:"file,omitempty"`
	Default     bool          `json:"default"`
	Spec        recipe.Recipe `json:"spec"`
	Entry       recipe.Entry  `json:"-"`
}

// A RecipeList is the answer of Recipes.
type RecipeList struct {
	Recipes []Recipe
	// BadDefault says why the recipe that is named as the default cannot be used.
	BadDefault error
}

// Recipes describes the recipes with the given names or paths, or else all.
func Recipes(e *box.Engine, names ...string) (list RecipeList, err error) {
	registry, err := e.Planner.Recipes()
	if err != nil {
		return list, err
	}
	entries := registry.All()
	if len(names) > 0 {
		entries = make([]recipe.Entry, len(names))
	}
	for i, name := range names {
		if entries[i], err = registry.Find(name); err != nil {
			return list, err
		}
	}
	for _, entry := range entries {
		list.Recipes = append(list.Recipes, Recipe{entry.Name, entry.Description, entry.Layer, entry.Position.File, entry.Name == registry.Default, entry.Recipe, entry})
	}
	if registry.Default != "" {
		_, list.BadDefault = registry.Find("")
	}
	return list, nil
}
