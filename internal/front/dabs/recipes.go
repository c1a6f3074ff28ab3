package dabs

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/spf13/cobra"

	"paddock/internal/box/recipe"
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
	var asYAML, asJSON bool
	command := &cobra.Command{
		Use: "recipes [flags] [name|path]", Short: "List the recipes that apply here", Args: takes(0, 1),
		RunE: a.withEngine(func(_ context.Context, args []string) error {
			if asYAML && asJSON {
				return usagef("--print and --json exclude each other")
			}
			recipes, err := a.listRecipes(args)
			switch {
			case err != nil:
				return err
			case asJSON:
				return term.JSONList(a.Out, recipes)
			case asYAML:
				return a.printYAML(recipes)
			}
			return a.printRecipes(recipes)
		}),
	}
	command.Flags().BoolVar(&asYAML, "print", false, "print the definitions as YAML")
	command.Flags().BoolVar(&asJSON, "json", false, "print an array of recipes")
	return command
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
		a.tell("dabs: warning: the default is of no use: %v\n", err)
	}
	var recipes []recipeJSON
	for _, e := range entries {
		recipes = append(recipes, recipeJSON{e.Name, e.Description, e.Layer, e.Position.File, e.Name == registry.Default, e.Recipe})
	}
	return recipes, nil
}

func (a *app) printRecipes(recipes []recipeJSON) error {
	table := term.NewTable("NAME", "ORIGIN", "DESCRIPTION")
	for _, r := range recipes {
		if r.Default {
			r.Name += " (default)"
		}
		table.Row(r.Name, string(r.Origin), strings.Join(strings.Fields(r.Description), " "))
	}
	return table.Print(a.Out)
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
	a.say("%srecipes:\n%s", &head, &body)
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
