// Package complete offers names to a shell. What a command takes is read from
// its usage line, so a new command completes with no code of its own.
package complete

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"paddock/internal/front/term"
)

// A Source lists the names that may follow the given arguments. A name may have
// a tab and a description after it. With nil, the shell offers files.
type Source func(args []string, typed string) []string

// Sources are keyed by a placeholder without its brackets, such as "node", by a
// command and a placeholder, such as "exec node", or by a flag, such as "--worktree".
type Sources map[string]Source

// Words is the Source of a fixed list.
func Words(words ...string) Source { return func([]string, string) []string { return words } }

// Asked reports whether a command line comes from a shell's completion.
func Asked(args []string) bool {
	return len(args) > 0 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// Attach teaches a command and those below it to complete.
func (s Sources) Attach(command *cobra.Command) {
	for _, child := range command.Commands() {
		s.Attach(child)
	}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if source := s["--"+flag.Name]; source != nil {
			_ = command.RegisterFlagCompletionFunc(flag.Name, source.offer)
		}
	})
	if command.ValidArgsFunction == nil && !command.HasSubCommands() {
		command.ValidArgsFunction = s.argument
	}
}

func (s Sources) argument(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if command.DisableFlagParsing {
		var flag string
		if args, flag = positional(command.Flags(), args); flag != "" {
			return s.first(flag).offer(command, args, typed)
		}
	}
	placeholders := slices.DeleteFunc(strings.Fields(command.Use)[1:], func(word string) bool { return word == "[flags]" || word == "[--]" })
	at := len(args)
	if last := len(placeholders) - 1; at > last && strings.Contains(command.Use, "...") {
		at = last
	} else if at > last {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	placeholder := strings.Trim(placeholders[at], "<>[].")
	if source := s.first(command.Name()+" "+placeholder, placeholder); source != nil {
		return source.offer(command, args, typed)
	}
	return nil, cobra.ShellCompDirectiveDefault
}

func (s Sources) first(keys ...string) Source {
	for _, key := range keys {
		if s[key] != nil {
			return s[key]
		}
	}
	return nil
}

// positional drops flags, and returns the last one if it still lacks its value.
func positional(flags *pflag.FlagSet, words []string) (args []string, open string) {
	for _, word := range words {
		switch flag := flags.Lookup(strings.TrimPrefix(word, "--")); {
		case open != "":
			open = ""
		case !strings.HasPrefix(word, "-"):
			args = append(args, word)
		case flag != nil && flag.NoOptDefVal == "":
			open = word
		}
	}
	return args, open
}

func (source Source) offer(_ *cobra.Command, args []string, typed string) (offered []string, _ cobra.ShellCompDirective) {
	if source == nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	names := source(args, typed)
	if names == nil {
		return nil, cobra.ShellCompDirectiveDefault
	}
	for _, entry := range names {
		// A project's file chooses its recipes' names, and a shell may expand what it is offered.
		if name, about, _ := strings.Cut(entry, "\t"); strings.HasPrefix(name, typed) && term.Quote(name) == name {
			offered = append(offered, cobra.CompletionWithDesc(name, term.Line(strings.Join(strings.Fields(about), " "))))
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp
}
