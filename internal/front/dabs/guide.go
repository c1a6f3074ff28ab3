package dabs

import (
	_ "embed"
	"strings"

	"github.com/spf13/cobra"
)

//go:embed guide.txt
var guideText string

// guide is advice for agents, followed by the help of every command.
func guide(root *cobra.Command) string {
	var text strings.Builder
	text.WriteString(guideText)
	var add func(parent *cobra.Command)
	add = func(parent *cobra.Command) {
		for _, command := range parent.Commands() {
			if command.IsAvailableCommand() {
				text.WriteString("\n### " + command.CommandPath() + "\n\n" + help(command))
				add(command)
			}
		}
	}
	add(root)
	return text.String()
}
