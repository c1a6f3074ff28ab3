package command

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"paddock/internal/front/term"
)

// A Source lists the names that may follow the given arguments. A name may have
// a tab and a description after it. With nil, the shell offers files.
type Source func(args []string, typed string) []string

// Sources offer names to a shell. What a command takes is read from its usage
// line, so a new command completes with no code of its own.
//
// A key is a placeholder without its brackets ("node"), a command with a
// placeholder ("exec node"), a flag ("--worktree"), or a command's whole path
// ("dabs worktrees") for a Source that serves all its arguments.
type Sources map[string]Source

// Words is the Source of a fixed list.
func Words(words ...string) Source {
	return func([]string, string) []string { return append([]string{}, words...) }
}

// Names is the Source of a list that has to be looked up. A failure offers nothing.
func Names[T any](list func(args []string) ([]T, error), name func(T) string) Source {
	return func(args []string, _ string) []string {
		names := []string{}
		items, _ := list(args)
		for _, item := range items {
			names = append(names, name(item))
		}
		return names
	}
}

// isCompletion reports whether a command line comes from a shell's completion.
func isCompletion(args []string) bool {
	return len(args) > 0 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd)
}

// attach teaches a command and those below it to complete.
func (s Sources) attach(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		s.attach(child)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if source := s["--"+flag.Name]; source != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, source.offer)
		}
	})
	if cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
		cmd.ValidArgsFunction = s.argument
	}
}

func (s Sources) argument(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if cmd.DisableFlagParsing {
		var flag string
		args, flag = positional(cmd.Flags(), args)
		if flag != "" {
			return s[flag].offer(cmd, args, typed)
		}
	}
	if source := s[cmd.CommandPath()]; source != nil {
		return source.offer(cmd, args, typed)
	}
	all := placeholders(cmd)
	if len(args) >= len(all) && !strings.Contains(cmd.Use, "...") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	placeholder := strings.Trim(all[min(len(args), len(all)-1)], "<>[].")
	for _, key := range []string{cmd.Name() + " " + placeholder, placeholder} {
		if source := s[key]; source != nil {
			return source.offer(cmd, args, typed)
		}
	}
	return nil, cobra.ShellCompDirectiveDefault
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
			offered = append(offered, cobra.CompletionWithDesc(name, term.OneLine(about)))
		}
	}
	return offered, cobra.ShellCompDirectiveNoFileComp
}
