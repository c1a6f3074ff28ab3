// Package agent readies a box for the coding agent that its recipe describes.
package agent

import (
	"slices"

	"paddock/internal/box"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
)

// FolderName is the folder, in that of a place's node, where its agents keep their conversations.
const FolderName = "agent"

// A Start says how a command begins.
type Start struct {
	// Prompt is the task's first message, also when it resumes. It may be empty.
	Prompt string
	// Resume continues the conversation on the place that Options.On names. If
	// there is none yet, the command begins as it did the first time.
	Resume bool
}

// A Launch is what a boot needs beside the recipe.
type Launch struct {
	// Options are the caller's, with the command's further words and all that the agent needs in its box.
	Options plan.Options
}

// Prepare completes the options for planning a recipe. It changes nothing: the
// agent's files are written when the plan boots. A recipe that is not an agent's
// only gets the prompt as one more word.
func Prepare(_ *box.Engine, _ recipe.Entry, options plan.Options, start Start) (Launch, error) {
	if start.Prompt != "" {
		options.Extra = append(slices.Clone(options.Extra), start.Prompt)
	}
	return Launch{Options: options}, nil
}
