package command

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Command declares a command. Its usage line says how many arguments it takes:
// one in square brackets is optional, and one with three dots may repeat.
func (f *Frame) Command(use, short string, run func(args []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: checkCount}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		f.started = true
		return run(args)
	}
	return cmd
}

// Group declares a command that only holds others.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short, Args: cobra.ArbitraryArgs}
	group.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return group.Help()
		}
		return Unknown(group, args[0])
	}
	group.AddCommand(commands...)
	return group
}

// Unknown reports that parent has no command of that name, and suggests similar ones.
func Unknown(parent *cobra.Command, name string) error {
	// Two edits turn any short word into any other.
	parent.SuggestionsMinimumDistance = min(2, (len(name)+1)/2)
	if similar := parent.SuggestionsFor(name); len(similar) > 0 {
		return Usagef("unknown command %q: did you mean %s?", name, strings.Join(similar, " or "))
	}
	return Usagef("unknown command %q", name)
}

// Takes counts the arguments of a command whose usage line does not tell their number.
func Takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return Usagef("%s needs more arguments", cmd.Name())
		case len(args) > most:
			return Usagef("unexpected argument %q", args[most])
		}
		return nil
	}
}

func checkCount(cmd *cobra.Command, args []string) error {
	all := placeholders(cmd)
	least, most := 0, len(all)
	for _, placeholder := range all {
		if !strings.HasPrefix(placeholder, "[") {
			least++
		}
		if strings.Contains(placeholder, "...") {
			most = math.MaxInt
		}
	}
	return Takes(least, most)(cmd, args)
}

// placeholders returns the arguments in a usage line, such as "<id or name>" and "[PROJECT]".
func placeholders(cmd *cobra.Command) (all []string) {
	open := ""
	for _, word := range strings.Fields(cmd.Use)[1:] {
		word = open + word
		open = ""
		switch {
		case strings.Count(word, "[")+strings.Count(word, "<") > strings.Count(word, "]")+strings.Count(word, ">"):
			open = word + " "
		case word != "[flags]" && word != "[--]":
			all = append(all, word)
		}
	}
	return all
}

// RefuseBlank returns an error if one of the named flags was given without a value.
func RefuseBlank(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if flag := flags.Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return fmt.Errorf("--%s needs a value", name)
		}
	}
	return nil
}

// explainValue replaces the parser's words for a flag's bad value with plain ones.
func explainValue(err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	flag, wanted := invalid.GetFlag(), "a whole number"
	switch kind := flag.Value.Type(); {
	case errors.Is(err, strconv.ErrRange):
		wanted = "a smaller number"
	case kind == "bool":
		wanted = "true or false"
	case kind == "duration":
		wanted = "a duration such as 90s or 5m"
	case !strings.Contains(kind, "int"):
		return err
	}
	return fmt.Errorf("--%s takes %s, not %q", flag.Name, wanted, invalid.GetValue())
}
