package manual

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"paddock/internal/front/dabs"
	"paddock/internal/front/dim"
)

func TestBlocksUseRealCommands(t *testing.T) {
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			if err := checkScript(b.script()); err != nil {
				t.Errorf("%s: %v", b.where, err)
			}
		}
	}
	for _, wrong := range []string{
		"dabs lend x", "dabs land x --sqash", "dabs land", "dabs recipe sh --title x", "dabs recipe --title x sh",
		`cd "$(dim repo link a b)"`, "true | dim review merge acme", "dim review", "dabs ls '",
	} {
		if checkScript(wrong) == nil {
			t.Errorf("the check lets %s through", wrong)
		}
	}
}

// In running text a command may lack its arguments, or have stand-ins for them.
func TestTextNamesRealCommands(t *testing.T) {
	for name, p := range readPages(t) {
		for _, span := range p.spans {
			if err := checkMention(span); err != nil {
				t.Errorf("%s: `%s`: %v", name, span, err)
			}
		}
	}
	for _, wrong := range []string{"dabs lend", "dim review land P N", "dabs land NODE [--sqash]"} {
		if checkMention(wrong) == nil {
			t.Errorf("the check lets %s through", wrong)
		}
	}
}

// A man page loses other characters in the C locale.
func TestHelpIsASCII(t *testing.T) {
	for line := range strings.Lines(read(t, repository+"/docs/commands.md")) {
		if strings.ContainsFunc(line, func(r rune) bool { return r > unicode.MaxASCII }) {
			t.Error(line)
		}
	}
}

// find returns the command that words start with, or nil if it is not ours.
func find(words []string) (command *cobra.Command, rest []string) {
	switch {
	case len(words) == 0:
		return nil, nil
	case words[0] == "dabs":
		command = dabs.Commands()
	case words[0] == "dim":
		command = dim.Commands()
	default:
		return nil, nil
	}
	command.InitDefaultHelpCmd()
	command.InitDefaultCompletionCmd("completion")
	command, rest, _ = command.Find(words[1:])
	command.InitDefaultHelpFlag()
	command.InitDefaultVersionFlag()
	return command, rest
}

// callsIn returns the words of each simple command, as they are written.
func callsIn(script string) (calls [][]string, err error) {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, err
	}
	for n := range syntax.Preorder(file) {
		if call, ok := n.(*syntax.CallExpr); ok {
			var words []string
			for _, word := range call.Args {
				words = append(words, script[word.Pos().Offset():word.End().Offset()])
			}
			calls = append(calls, words)
		}
	}
	return calls, nil
}

func checkScript(script string) error {
	calls, err := callsIn(script)
	for _, words := range calls {
		if wrong := checkCall(words); wrong != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", strings.Join(words, " "), wrong))
		}
	}
	return err
}

func checkCall(words []string) error {
	command, rest := find(words)
	if command == nil {
		return nil
	} else if command.DisableFlagParsing {
		return checkFlagNames(command, rest)
	} else if err := command.ParseFlags(rest); err != nil {
		return err
	} else if isGroup(command) && command.Flags().NFlag() == 0 {
		return errors.New("no such command")
	}
	return command.ValidateArgs(command.Flags().Args())
}

// isGroup reports whether a command does nothing but hold others.
func isGroup(command *cobra.Command) bool {
	return command.HasSubCommands() && command.Flags().Lookup("json") == nil
}

func checkFlagNames(command *cobra.Command, words []string) error {
	if end := slices.Index(words, "--"); end >= 0 {
		words = words[:end]
	}
	for _, word := range words {
		flag, _, _ := strings.Cut(strings.Trim(word, "[]"), "=")
		if name, ok := strings.CutPrefix(flag, "--"); ok && name != "" && command.CommandPath() != "dim x git" && command.Flag(name) == nil {
			return fmt.Errorf("%s has no flag %s", command.CommandPath(), flag)
		}
	}
	return nil
}

var commandName = regexp.MustCompile(`^[a-z][a-z-]*$`)

func checkMention(span string) error {
	command, rest := find(strings.Fields(span))
	if command == nil {
		return nil
	} else if isGroup(command) && len(rest) > 0 && commandName.MatchString(rest[0]) {
		return fmt.Errorf("%s has no command %s", command.CommandPath(), rest[0])
	}
	return checkFlagNames(command, rest)
}
