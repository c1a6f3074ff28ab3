package dabs

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/spf13/cobra"

	"paddock/internal/box/recipe"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

type recipeJSON struct {
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Origin      recipe.Layer  `json:"origin"`
	File        string        `json:"file,omitempty"`
	Default     bool          `json:"default"`
	Spec        recipe.Recipe `json:"spec"`
}

func (a *app) recipesCommand() *cobra.Command {
	var asYAML bool
	cmd := a.command("recipes [flags] [name|path]", "List the recipes that apply here", func(args []string) error {
		if asYAML && a.JSON {
			return command.Usagef("--print and --json exclude each other")
		}
		recipes, err := a.listRecipes(args)
		switch {
		case err != nil:
			return err
		case asYAML:
			return a.printYAML(recipes)
		}
		return a.printRecipes(recipes)
	})
	cmd.Flags().BoolVar(&asYAML, "print", false, "print the definitions as YAML")
	return a.JSONFlag(cmd, "print an array of recipes")
}

// chooseRecipes returns the recipe that args name, or else all.
func (a *app) chooseRecipes(args []string) (*recipe.Registry, []recipe.Entry, error) {
	registry, err := a.engine.Recipes()
	if err != nil {
		return nil, nil, err
	}
	if len(args) == 0 {
		return registry, registry.All(), nil
	}
	entry, err := registry.Find(args[0])
	return registry, []recipe.Entry{entry}, err
}

func (a *app) listRecipes(args []string) ([]recipeJSON, error) {
	registry, entries, err := a.chooseRecipes(args)
	if err != nil {
		return nil, err
	}
	if _, err := registry.Find(""); err != nil && registry.Default != "" {
		a.Logf("warning: the default is of no use: %v", err)
	}
	var recipes []recipeJSON
	for _, e := range entries {
		recipes = append(recipes, recipeJSON{e.Name, e.Description, e.Layer, e.Position.File, e.Name == registry.Default, e.Recipe})
	}
	return recipes, nil
}

func (a *app) printRecipes(recipes []recipeJSON) error {
	return command.List(a.Frame, recipes, []string{"NAME", "ORIGIN", "DESCRIPTION"}, func(r recipeJSON) []string {
		if r.Default {
			r.Name += " (default)"
		}
		return []string{r.Name, string(r.Origin), strings.Join(strings.Fields(r.Description), " ")}
	})
}

// printYAML writes a file that loads as the same recipes.
func (a *app) printYAML(recipes []recipeJSON) error {
	var head, body strings.Builder
	for _, r := range recipes {
		definition, err := toYAML(map[string]recipe.Recipe{r.Name: r.Spec})
		if err != nil {
			return err
		}
		if r.Default {
			line, err := toYAML(map[string]string{"default": r.Name})
			if err != nil {
				return err
			}
			head.WriteString(line)
		}
		fmt.Fprintf(&body, "  # %s\n", term.Line(strings.TrimSpace(string(r.Origin)+" "+term.Tilde(r.File))))
		for line := range strings.Lines(definition) {
			body.WriteString("  " + line)
		}
	}
	a.Printf("%srecipes:\n%s", &head, &body)
	return nil
}

// toYAML goes through JSON, which already has the recipe's keys and short forms.
func toYAML[T any](value T) (string, error) {
	data, err := json.Marshal(value)
	if err == nil {
		data, err = yaml.JSONToYAML(data)
	}
	return string(data), err
}
