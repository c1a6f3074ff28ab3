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
	for _, command := range root.Commands() {
		if command.IsAvailableCommand() {
			text.WriteString("\n### " + command.Name() + "\n\n" + help(command))
		}
	}
	return text.String()
}
