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
	var asYAML, forTasks bool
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
		if forTasks {
			if list.Recipes, err = list.ForTasks(); err != nil {
				return err
			}
		}
		// With the block laid over the recipes, or with only some of them, it would be out of place.
		if forTasks || len(args) > 0 {
			list.Task = nil
		}
		if asYAML {
			return a.printYAML(list)
		}
		return command.List(a.Frame, list.Recipes, []string{"NAME", "ORIGIN", "DESCRIPTION"}, recipeRow)
	})
	cmd.Long = "A recipe that extends another is shown with all that it inherits."
	cmd.Flags().BoolVar(&forTasks, "task", false, "lay the project's task block over each, as dabs run does")
	cmd.Flags().BoolVar(&asYAML, "print", false, "print the definitions as YAML")
	return a.JSONFlag(cmd, "print an array of recipes")
}

func recipeRow(r query.Recipe) []string {
	if r.Default {
		r.Name += " (default)"
	}
	return []string{r.Name, string(r.Origin), strings.Join(strings.Fields(r.Description+" "+extendsNote(r)), " ")}
}

// extendsNote names the recipes below one, if there are any.
func extendsNote(r query.Recipe) string {
	if len(r.Extends) == 0 {
		return ""
	}
	var below []string
	for _, origin := range r.Extends {
		below = append(below, string(origin.Layer)+" "+origin.Name)
	}
	return "(extends " + strings.Join(below, ", ") + ")"
}

// printYAML writes a file that loads as the same recipes.
func (a *app) printYAML(list query.RecipeList) error {
	var head, body strings.Builder
	for _, r := range list.Recipes {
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
		fmt.Fprintf(&body, "  # %s\n", term.Line(strings.TrimSpace(string(r.Origin)+" "+term.Tilde(r.File)+" "+extendsNote(r))))
		for line := range strings.Lines(definition) {
			body.WriteString("  " + line)
		}
	}
	if list.Task != nil {
		block, err := toYAML(map[string]recipe.Recipe{"task": list.Task.Recipe})
		if err != nil {
			return err
		}
		head.WriteString(block)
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
	cmd := a.command("init [flags]", "Write a commented dabs.yaml to start from", func([]string) error {
		cwd, err := box.Cwd()
		if err != nil {
			return err
		}
		if show {
			a.Printf("%s", recipe.Starter(cwd))
			return nil
		}
		path, err := recipe.WriteStarter(cwd)
		if err != nil {
			return err
		}
		a.Printf("wrote %s; try it with: dabs recipe dev, or dabs run claude\n", term.Line(term.Tilde(path)))
		return a.trustStarter()
	})
	cmd.Long = "Its task block names the tools and ports that the project's files call for, and is trusted as written.\n" +
		"Its recipe works on a new worktree at the top of a Git repository, and on a copy elsewhere."
	cmd.Flags().BoolVar(&show, "print", false, "print it, and write nothing")
	return cmd
}

// trustStarter spares the user a question about the tools that init has just chosen, all from its own list.
func (a *app) trustStarter() error {
	list, err := query.Recipes(a.engine, "dev")
	if err != nil {
		a.Logf("warning: %v", err)
		return nil
	}
	given, err := a.trustTask(list)
	a.printTrusted(given)
	return err
}
