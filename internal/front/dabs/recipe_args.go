package dabs

import (
	"strings"

	"github.com/spf13/pflag"
)

// recipeArgs is a parsed `dabs recipe` line.
type recipeArgs struct {
	recipe            string // a name, a path, or empty for the default
	extra             []string
	name, worktree    string
	target            string
	count             int // 0 without the flag
	noCommand, detach bool
	yes, json         bool
}

// countsAnywhere marks the flags that are ours even after the recipe's name.
// All others there belong to the command, so a new flag never changes a script.
func countsAnywhere(flag string) bool {
	return flag == "no-command" || flag == "detach" || flag == "name" || flag == "worktree"
}

func (r *recipeArgs) declare(flags *pflag.FlagSet) {
	flags.StringVar(&r.name, "name", "", "give the new node this `id`")
	flags.StringVar(&r.worktree, "worktree", "", "put the box on this existing worktree `node`, or on the one under this box")
	flags.StringVar(&r.target, "target", "", "run the box on this `target`, whatever the recipe says (before the recipe's name only)")
	flags.IntVar(&r.count, "count", 0, "boot `N` boxes, each on a place of its own (before the recipe's name only)")
	flags.BoolVar(&r.noCommand, "no-command", false, "leave an idle box for dabs exec")
	flags.BoolVar(&r.detach, "detach", false, "leave the command running; see dabs logs")
	flags.BoolVarP(&r.yes, "yes", "y", false, "answer the confirmation (before the recipe's name only)")
	flags.BoolVar(&r.json, "json", false, "describe the node as JSON (before the recipe's name only)")
}

// parse splits the words into our flags, the recipe, and the command's words.
func (r *recipeArgs) parse(flags *pflag.FlagSet, words []string) error {
	var ours []string
	named := false
	for i := 0; i < len(words); i++ {
		word := words[i]
		long, isLong := strings.CutPrefix(word, "--")
		name, _, hasValue := strings.Cut(long, "=")
		switch flag := flags.Lookup(name); {
		case word == "--":
			r.extra = append(r.extra, words[i+1:]...)
			i = len(words)
		case isLong && flag != nil && name != "help" && (!named || countsAnywhere(name)):
			ours = append(ours, word)
			if flag.NoOptDefVal == "" && !hasValue && i+1 < len(words) && !strings.HasPrefix(words[i+1], "--") {
				i++
				ours = append(ours, words[i])
			} else if flag.NoOptDefVal == "" && !hasValue {
				return usagef("--%s needs a value", name)
			}
		case named:
			r.extra = append(r.extra, word)
		case word == "-y":
			ours = append(ours, word)
		case strings.HasPrefix(word, "-"):
			return usagef("unknown flag %s; to pass it to the default recipe's command, put -- before it", word)
		case word == "":
			return usagef("the recipe's name is blank")
		default:
			r.recipe, named = word, true
		}
	}
	if err := flags.Parse(ours); err != nil {
		return usageError{err}
	}
	switch {
	case flags.Changed("name") && r.name == "":
		return usagef("--name needs a value")
	case flags.Changed("worktree") && r.worktree == "":
		return usagef("--worktree needs a value")
	case flags.Changed("target") && r.target == "":
		return usagef("--target needs a value")
	case flags.Changed("count") && (r.count < 1 || r.count > mostBoxes):
		return usagef("--count takes a number from 1 to %d", mostBoxes)
	case r.worktree != "" && r.recipe == "":
		return usagef("--worktree needs a recipe's name")
	case r.noCommand && r.detach:
		return usagef("--no-command and --detach exclude each other")
	case (r.noCommand || r.detach) && len(r.extra) > 0:
		return usagef("--no-command and --detach take no added words, such as %q", r.extra[0])
	}
	return nil
}
