package dabs

import (
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/front/term"
)

func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help [command]", Short: "Explain a command",
		RunE: func(command *cobra.Command, args []string) error {
			topic, rest, _ := command.Root().Find(args)
			if len(rest) > 0 {
				return unknownCommand(topic, rest[0])
			}
			return topic.Help()
		},
	}
}

// usage is the reminder that follows a mistake.
func usage(command *cobra.Command) string {
	if !command.HasParent() {
		return help(command)
	}
	return synopsis(command) + "More: " + command.CommandPath() + " --help\n"
}

func synopsis(command *cobra.Command) string {
	line := command.Use
	if command.HasParent() {
		line = command.Parent().CommandPath() + " " + line
	}
	return "usage: " + line + "\n"
}

func help(command *cobra.Command) string {
	var text strings.Builder
	text.WriteString(synopsis(command) + "\n")
	if command.Short != "" {
		text.WriteString(command.Short + ".\n")
	}
	if command.Long != "" {
		text.WriteString(command.Long + "\n")
	}
	if len(command.Aliases) > 0 {
		text.WriteString("\nAlso: " + strings.Join(command.Aliases, ", ") + "\n")
	}
	if command.HasAvailableSubCommands() {
		text.WriteString("\nCommands:\n")
		table := term.NewTable()
		for _, sub := range command.Commands() {
			if sub.IsAvailableCommand() {
				table.Row("  "+sub.Name(), sub.Short)
			}
		}
		_ = table.Print(&text)
	}
	if command.HasAvailableLocalFlags() {
		text.WriteString("\nFlags:\n" + command.LocalFlags().FlagUsages())
	}
	if command.Example != "" {
		text.WriteString("\nExamples:\n" + command.Example + "\n")
	}
	return text.String()
}
