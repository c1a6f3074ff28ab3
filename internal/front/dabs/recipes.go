package dabs

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/spf13/cobra"

	"paddock/internal/box"
	"paddock/internal/box/query"
	"paddock/internal/box/recipe"
	"paddock/internal/front/command"
	"paddock/internal/front/term"
)

func (a *app) recipesCommand() *cobra.Command {
	var asYAML bool
	cmd := a.command("recipes [flags] [name|path]", "List the recipes that apply here", func(args []string) error {
		if asYAML && a.JSON {
			return command.Usagef("--print and --json exclude each other")
		}
		list, err := query.Recipes(a.engine, args...)
		if err != nil {
			return err
		}
		if list.BadDefault != nil {
			a.Logf("warning: the default is of no use: %v", list.BadDefault)
		}
		if asYAML {
			return a.printYAML(list.Recipes)
		}
		return command.List(a.Frame, list.Recipes, []string{"NAME", "ORIGIN", "DESCRIPTION"}, recipeRow)
	})
	cmd.Flags().BoolVar(&asYAML, "print", false, "print the definitions as YAML")
	return a.JSONFlag(cmd, "print an array of recipes")
}

func recipeRow(r query.Recipe) []string {
	if r.Default {
		r.Name += " (default)"
	}
	return []string{r.Name, string(r.Origin), strings.Join(strings.Fields(r.Description), " ")}
}

// printYAML writes a file that loads as the same recipes.
func (a *app) printYAML(recipes []query.Recipe) error {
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

func (a *app) initCommand() *cobra.Command {
	var show bool
	cmd := a.Command("init [flags]", "Write a commented dabs.yaml to start from", func([]string) error {
		cwd, err := box.Cwd()
		if err != nil {
			return err
		}
		if show {
			a.Printf("%s", recipe.Starter(cwd))
			return nil
		}
		path, err := recipe.WriteStarter(cwd)
		if err == nil {
			a.Printf("wrote %s; try it with: dabs recipe dev\n", term.Line(term.Tilde(path)))
		}
		return err
	})
	cmd.Long = "Its recipe works on a new worktree at the top of a Git repository, and on a copy elsewhere."
	cmd.Flags().BoolVar(&show, "print", false, "print it, and write nothing")
	return cmd
}
