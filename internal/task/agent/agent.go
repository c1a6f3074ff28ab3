// Package agent readies a box for the coding agent that its recipe describes.
//
// An agent's box gets three kinds of file. Its folders are its own to write, and
// lie with its place, so a later box there continues the conversation. The user's
// instructions and skills are read-only copies, made for each box. The kept login
// is all that passes between the boxes of different places.
package agent

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/driver"
)

// FolderName is the folder, in that of a place's node, where its agents keep their conversations.
const FolderName = box.AgentFolder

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
	// Signs are for the command. They are nil if it is not an agent's.
	Signs *driver.Signs
}

// An agent is a recipe's description of one, on this machine.
type agent struct {
	*recipe.Agent
	name   string
	entry  recipe.Entry
	engine *box.Engine
	// isTask says that the user knows the box by its place's name.
	isTask bool
	// usesLogin says that there is no key, so the box gets the kept login.
	usesLogin bool
}

// Prepare completes the options for planning a recipe. It changes nothing: the
// agent's files are written when the plan boots. A recipe that is not an agent's
// only gets the prompt as one more word.
func Prepare(engine *box.Engine, entry recipe.Entry, options plan.Options, start Start) (Launch, error) {
	if entry.Agent == nil {
		options.Extra = slices.Concat(options.Extra, promptWords(nil, start.Prompt))
		return Launch{Options: options}, nil
	}
	a := &agent{Agent: entry.Agent, name: entry.AgentName(), entry: entry, engine: engine, isTask: options.Task != nil}
	if err := a.Check(); err != nil {
		return Launch{}, err
	}
	if err := a.addAccess(&options); err != nil {
		return Launch{}, err
	}
	options.Additions.Furnish = a.furnish

	signs := a.Signs.ForCommand()
	if start.Resume && a.canResume(options.On) {
		options.Extra = slices.Concat(options.Extra, a.Resume)
	} else {
		options.Extra = slices.Concat(options.Extra, promptWords(a.Prompt, start.Prompt))
		signs.Prompted = start.Prompt != ""
	}
	return Launch{Options: options, Signs: signs}, nil
}

func promptWords(form []string, prompt string) []string {
	if prompt == "" {
		return nil
	}
	if len(form) == 0 {
		return []string{prompt}
	}
	var words []string
	for _, word := range form {
		words = append(words, strings.ReplaceAll(word, recipe.PromptMark, prompt))
	}
	return words
}

// canResume reports whether the agent has a conversation on a place, as far as its recipe can tell.
func (a *agent) canResume(handle string) bool {
	if len(a.Resume) == 0 || a.Conversation == "" {
		return len(a.Resume) > 0
	}
	place, err := a.engine.Places.Find(handle)
	if err != nil {
		return false // planning says what is wrong with it
	}
	kept, err := os.OpenRoot(a.keptOn(place))
	if err != nil {
		return false
	}
	defer kept.Close()
	found, _ := fs.Glob(kept.FS(), belowHome(a.Conversation))
	return len(found) > 0
}

// keptOn returns the folder that holds the agent's own, laid out as in a home.
func (a *agent) keptOn(place node.Node) string {
	return filepath.Join(place.Folder, FolderName, a.name)
}

// belowHome takes the ~/ off a path of the recipe.
func belowHome(path string) string { return strings.TrimPrefix(path, "~/") }
