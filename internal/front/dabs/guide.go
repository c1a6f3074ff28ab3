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
		for _, cmd := range parent.Commands() {
			if cmd.IsAvailableCommand() {
				text.WriteString("\n### " + cmd.CommandPath() + "\n\n" + help(cmd))
				add(cmd)
			}
		}
	}
	add(root)
	return text.String()
}
