package dabs

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/sys/version"
)

func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "help [command]", Short: "Explain a command",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, _ := cmd.Root().Find(args)
			if len(rest) > 0 {
				return unknownCommand(topic, rest[0])
			}
			return topic.Help()
		},
	}
}

// usage is the reminder that follows a mistake.
func usage(cmd *cobra.Command) string {
	if !cmd.HasParent() {
		return help(cmd)
	}
	return synopsis(cmd) + "More: " + cmd.CommandPath() + " --help\n"
}

func synopsis(cmd *cobra.Command) string {
	line := cmd.Use
	if cmd.HasParent() {
		line = cmd.Parent().CommandPath() + " " + line
	}
	return "usage: " + line + "\n"
}

func help(cmd *cobra.Command) string {
	var text strings.Builder
	text.WriteString(synopsis(cmd) + "\n")
	if cmd.Short != "" {
		text.WriteString(cmd.Short + ".\n")
	}
	if cmd.Long != "" {
		text.WriteString(cmd.Long + "\n")
	}
	if len(cmd.Aliases) > 0 {
		text.WriteString("\nAlso: " + strings.Join(cmd.Aliases, ", ") + "\n")
	}
	examples := ""
	if cmd.Example != "" {
		examples = "\nExamples:\n" + cmd.Example + "\n"
	}
	if cmd.HasAvailableSubCommands() {
		// A newcomer should meet them before the long list.
		text.WriteString(examples)
		examples = ""
		text.WriteString(listCommands(cmd))
	}
	if cmd.HasAvailableLocalFlags() {
		text.WriteString("\nFlags:\n" + cmd.LocalFlags().FlagUsages())
	}
	return text.String() + examples
}

// addGroup adds commands that help lists under one heading.
func addGroup(parent *cobra.Command, heading string, commands ...*cobra.Command) {
	parent.AddGroup(&cobra.Group{ID: heading, Title: heading})
	for _, cmd := range commands {
		cmd.GroupID = heading
	}
	parent.AddCommand(commands...)
}

func listCommands(parent *cobra.Command) string {
	var text strings.Builder
	last := ""
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		if heading := cmp.Or(cmd.GroupID, "Commands"); heading != last {
			text.WriteString("\n" + heading + ":\n")
			last = heading
		}
		fmt.Fprintf(&text, "  %-*s %s\n", cmd.NamePadding(), cmd.Name(), cmd.Short)
	}
	return text.String()
}

//go:embed guide.txt
var guideText string

// guide is the help of every command below parent. It follows guideText, which is advice for agents.
func guide(parent *cobra.Command) (text string) {
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			text += "\n### " + cmd.CommandPath() + "\n\n" + help(cmd) + guide(cmd)
		}
	}
	return text
}

func (a *app) printVersion([]string) error {
	a.Printf("dabs %s\n", version.Number)
	return nil
}
