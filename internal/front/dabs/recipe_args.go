package dabs

import (
	"strings"

	"github.com/spf13/pflag"

	"paddock/internal/front/command"
)

// recipeArgs is a parsed `dabs recipe` line.
type recipeArgs struct {
	recipe            string // a name, a path, or empty for the default
	extra             []string
	name, worktree    string
	target            string
	count             int // 0 without the flag
	noCommand, detach bool
	yes               bool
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
				return command.Usagef("--%s needs a value", name)
			}
		case named:
			r.extra = append(r.extra, word)
		case word == "-y":
			ours = append(ours, word)
		case strings.HasPrefix(word, "-"):
			return command.Usagef("unknown flag %s; to pass it to the default recipe's command, put -- before it", word)
		case word == "":
			return command.Usagef("the recipe's name is blank")
		default:
			r.recipe, named = word, true
		}
	}
	if err := flags.Parse(ours); err != nil {
		return command.Usagef("%w", err)
	}
	if err := command.RefuseBlank(flags, "name", "worktree", "target"); err != nil {
		return command.Usagef("%w", err)
	}
	switch {
	case flags.Changed("count") && (r.count < 1 || r.count > mostBoxes):
		return command.Usagef("--count takes a number from 1 to %d", mostBoxes)
	case r.worktree != "" && r.recipe == "":
		return command.Usagef("--worktree needs a recipe's name")
	case r.noCommand && r.detach:
		return command.Usagef("--no-command and --detach exclude each other")
	case r.noCommand && len(r.extra) > 0:
		return command.Usagef("--no-command takes no added words, such as %q", r.extra[0])
	}
	return nil
}
