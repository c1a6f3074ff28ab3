package query

import (
	"paddock/internal/box"
	"paddock/internal/box/recipe"
)

// A Recipe is one that applies in the current directory.
type Recipe struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Origin      recipe.Layer    `json:"origin"`
	File        string          `json:"file,omitempty"`
	Default     bool            `json:"default"`
	Extends     []recipe.Origin `json:"extends,omitempty"` // nearest first; Spec has what it inherits
	Spec        recipe.Recipe   `json:"spec"`
	Entry       recipe.Entry    `json:"-"`
}

// A RecipeList is the answer of Recipes.
type RecipeList struct {
	Recipes []Recipe
	// Task is the project's task block, or nil.
	Task *recipe.TaskBlock
	// BadDefault says why the recipe that is named as the default cannot be used.
	BadDefault error
}

// ForTasks returns the recipes as a task gets them, with the task block laid over each.
func (l RecipeList) ForTasks() ([]Recipe, error) {
	recipes := make([]Recipe, len(l.Recipes))
	for i, r := range l.Recipes {
		entry, err := l.Task.Over(r.Entry)
		if err != nil {
			return nil, err
		}
		recipes[i] = recipeOf(entry, r.Default)
	}
	return recipes, nil
}

func recipeOf(entry recipe.Entry, isDefault bool) Recipe {
	return Recipe{
		Name: entry.Name, Description: entry.Description, Origin: entry.Layer, File: entry.Position.File, Default: isDefault,
		Extends: entry.Over, Spec: entry.Standalone(), Entry: entry,
	}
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
		list.Recipes = append(list.Recipes, recipeOf(entry, entry.Name == registry.Default))
	}
	list.Task = registry.Task()
	if registry.Default != "" {
		_, list.BadDefault = registry.Find("")
	}
	return list, nil
}
