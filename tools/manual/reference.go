package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func reference(roots ...*cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Commands\n\nEvery command and flag, as `--help` gives them. `make generate` writes this page.\n\n")
	for _, root := range roots {
		fmt.Fprintf(&page, "## %s\n\n", root.Name())
		describe(&page, root)
		describeBelow(&page, root)
	}
	return strings.TrimSpace(page.String()) + "\n"
}

// describeBelow gives a section to each command that does more than hold others.
func describeBelow(page *strings.Builder, parent *cobra.Command) {
	for _, command := range parent.Commands() {
		// A hidden group is for administrators; a hidden command is for programs.
		if command.Name() == "help" || command.Hidden && !command.HasSubCommands() {
			continue
		}
		if !command.HasSubCommands() || command.HasAvailableLocalFlags() {
			fmt.Fprintf(page, "### %s\n\n`%s %s`\n\n", command.CommandPath(), parent.CommandPath(), command.Use)
			describe(page, command)
		}
		describeBelow(page, command)
	}
}

func describe(page *strings.Builder, command *cobra.Command) {
	text := command.Long
	if command.Short != "" && !strings.HasPrefix(text, command.Short) {
		text = command.Short + ". " + text
	}
	page.WriteString(plain(text))
	if len(command.Aliases) > 0 {
		fmt.Fprintf(page, " Also `%s`.", strings.Join(command.Aliases, "`, `"))
	}
	page.WriteString("\n\n")
	if command.Example != "" {
		fmt.Fprintf(page, "```\n%s\n```\n\n", strings.ReplaceAll(strings.TrimSpace(command.Example), "\n  ", "\n"))
	}
	if command.HasAvailableLocalFlags() {
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) { describeFlag(page, flag) })
		page.WriteString("\n")
	}
}

func describeFlag(page *strings.Builder, flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	value, usage := pflag.UnquoteUsage(flag)
	spelling := strings.TrimSpace("--" + flag.Name + " " + value)
	if flag.Shorthand != "" {
		spelling = "-" + flag.Shorthand + ", " + spelling
	}
	switch flag.DefValue {
	case "", "false", "0", "0s", "[]":
	default:
		usage += " (default " + flag.DefValue + ")"
	}
	fmt.Fprintf(page, "- `%s`: %s\n", spelling, plain(usage))
}

// plain keeps help text from reading as Markdown, but for its `code`.
func plain(text string) string {
	escape := strings.NewReplacer(`\`, `\\`, "<", `\<`, "*", `\*`, "[", `\[`)
	parts := strings.Split(strings.Join(strings.Fields(text), " "), "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = escape.Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
