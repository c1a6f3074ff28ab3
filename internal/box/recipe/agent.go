package recipe

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"paddock/internal/driver"
	"paddock/internal/sys/state"
)

// An Agent says how a recipe's command is run as a coding agent. Its paths start
// with ~/, and mean the same place in the user's home and in the box's.
type Agent struct {
	// Name says whose kept login and conversations these are. Empty is the recipe's name.
	Name string `json:"name,omitempty"`
	// Prompt are the words that pass a prompt, which takes the place of PromptMark.
	Prompt []string `json:"prompt,omitempty"`
	// Resume are the words that continue the last conversation.
	Resume []string `json:"resume,omitempty"`
	// Conversation is a pattern for the files that exist once there is one to continue.
	Conversation string `json:"conversation,omitempty"`

	// Folders are those that the agent writes, and that last as long as its place.
	Folders []AgentFolder `json:"folders,omitempty"`
	// Instructions is the user's file of standing instructions, to which Paddock adds its own.
	Instructions string `json:"instructions,omitempty"`
	// Copy has patterns for the user's files that the box gets as read-only copies.
	Copy []string `json:"copy,omitempty"`
	// Settings are applied in order at each boot.
	Settings []AgentSettings `json:"settings,omitempty"`
	// Variables are the user's, and reach the box as they are.
	Variables []string `json:"variables,omitempty"`

	// Keys are the user's variables that become secrets, if they are set.
	Keys map[string]AgentKey `json:"keys,omitempty"`
	// Login is used when no key is set.
	Login *AgentLogin `json:"login,omitempty"`
	// BackgroundHosts are those that the agent calls unasked, and does well without.
	BackgroundHosts []string `json:"background_hosts,omitempty"`

	Signs    AgentSigns `json:"signs,omitzero"`
	Position Position   `json:"-"`
}

// PromptMark stands for the prompt in Agent.Prompt.
const PromptMark = "${PROMPT}"

// An AgentFolder is one in which an agent keeps its state.
type AgentFolder struct {
	Path string `json:"path"`
	// Variable moves the folder: the user's own is looked for there, and the box's is named by it.
	Variable string `json:"variable,omitempty"`
}

// AgentSettings are changes to one of an agent's files.
type AgentSettings struct {
	File string `json:"file"`
	// When names a variable without which they do not apply.
	When string `json:"when,omitempty"`
	// Take has patterns for the settings that come from the user's own file.
	Take []string `json:"take,omitempty"`
	// Set is a text in the file's format, in which ${NAME} stands for a variable of the box.
	Set      string   `json:"set,omitempty"`
	Position Position `json:"-"`
}

// An AgentKey says who may be sent a key.
type AgentKey struct {
	Hosts []string `json:"hosts"`
	// URL is a variable of the user's. If it is set, its host takes the place of Hosts.
	URL string `json:"url,omitempty"`
}

// An AgentLogin is an agent's own way to log in.
type AgentLogin struct {
	// File is where the agent keeps the login.
	File string `json:"file"`
	// Take has patterns for the settings in it that are the login. Without any, all are.
	Take []string `json:"take,omitempty"`
	// Command logs in. Without one, the agent offers that by itself.
	Command []string `json:"command,omitempty"`
	// Hosts are those that logging in, and using the login, need.
	Hosts []string `json:"hosts,omitempty"`
}

// AgentSigns are driver.Signs as they are written.
type AgentSigns struct {
	Title        driver.Patterns `json:"title,omitzero"`
	Notification driver.Patterns `json:"notification,omitzero"`
	Screen       driver.Patterns `json:"screen,omitzero"`
	Ready        string          `json:"ready,omitempty"`
	Bell         driver.Phase    `json:"bell,omitempty"`
	Quiet        string          `json:"quiet,omitempty"`
}

// ForCommand returns the signs for a driver.Command.
func (s AgentSigns) ForCommand() *driver.Signs {
	quiet, _ := time.ParseDuration(s.Quiet) // the parser has checked it
	return &driver.Signs{Title: s.Title, Notification: s.Notification, Screen: s.Screen, Ready: s.Ready, Bell: s.Bell, Quiet: quiet}
}

// AgentName returns the name under which an agent's login and conversations are kept.
func (e Entry) AgentName() string { return cmp.Or(e.Agent.Name, e.Name) }

// FolderOf returns the folder that holds a path.
func (a *Agent) FolderOf(file string) (AgentFolder, bool) {
	i := slices.IndexFunc(a.Folders, func(folder AgentFolder) bool { return state.Within(path.Dir(file), folder.Path) })
	if i < 0 {
		return AgentFolder{}, false
	}
	return a.Folders[i], true
}

// Check refuses keys that contradict each other. They may come from several recipes, so it is for the final one.
func (a *Agent) Check() error {
	checkKept := func(what, file string) error {
		if _, kept := a.FolderOf(file); file != "" && !kept {
			return fmt.Errorf("%s %s lies in none of the agent's folders: add one that holds it", what, file)
		}
		return nil
	}
	if err := checkKept("the conversation", a.Conversation); err != nil {
		return a.Position.Wrap(err)
	}
	for _, folder := range a.Folders {
		if outer, nested := a.FolderOf(folder.Path); nested {
			return a.Position.Wrap(fmt.Errorf("the agent's folder %s lies in %s: keep one", folder.Path, outer.Path))
		}
	}
	for _, copied := range a.Copy {
		if slices.ContainsFunc(a.Folders, func(folder AgentFolder) bool { return state.Within(folder.Path, copied) }) {
			return a.Position.Wrap(fmt.Errorf("a read-only copy of %s would hide a folder that the agent writes: name what to copy in it", copied))
		}
	}
	for _, s := range a.Settings {
		if err := checkKept("the file", s.File); err != nil {
			return s.Position.Wrap(err)
		}
		if a.Login != nil && s.File == a.Login.File && len(s.Take) > 0 {
			return s.Position.Wrap(fmt.Errorf("%s is a login, and yours is never read: remove take", s.File))
		}
	}
	if a.Login == nil {
		return nil
	}
	return a.Position.Wrap(checkKept("the login", a.Login.File))
}

// overlaid returns the agent with another laid over it. Lists of files, settings,
// variables and hosts add up, keys merge by name, and all else is replaced.
func (a *Agent) overlaid(over *Agent) *Agent {
	if a == nil || over == nil {
		return cmp.Or(over, a)
	}
	merged := &Agent{
		Name:            cmp.Or(over.Name, a.Name),
		Prompt:          wordsOr(over.Prompt, a.Prompt),
		Resume:          wordsOr(over.Resume, a.Resume),
		Conversation:    cmp.Or(over.Conversation, a.Conversation),
		Folders:         slices.Clone(over.Folders),
		Instructions:    cmp.Or(over.Instructions, a.Instructions),
		Copy:            slices.Concat(a.Copy, over.Copy),
		Settings:        slices.Concat(a.Settings, over.Settings),
		Variables:       slices.Concat(a.Variables, over.Variables),
		Keys:            map[string]AgentKey{},
		Login:           cmp.Or(over.Login, a.Login),
		BackgroundHosts: slices.Concat(a.BackgroundHosts, over.BackgroundHosts),
		Signs:           cmp.Or(over.Signs, a.Signs),
		Position:        over.Position,
	}
	for _, folder := range a.Folders {
		if !slices.ContainsFunc(over.Folders, func(other AgentFolder) bool { return other.Path == folder.Path }) {
			merged.Folders = append(merged.Folders, folder)
		}
	}
	maps.Copy(merged.Keys, a.Keys)
	maps.Copy(merged.Keys, over.Keys)
	return merged
}

func wordsOr(words, otherwise []string) []string {
	if len(words) > 0 {
		return words
	}
	return otherwise
}

// ExpandVariables replaces each ${NAME} in a text, and each ${NAME: -N} with the
// last N bytes of the value, as bash does. Any other $ stays, such as that of "$schema".
func ExpandVariables(text string, value func(name string) string) string {
	var expanded strings.Builder
	for {
		before, after, opens := strings.Cut(text, "${")
		inside, rest, closes := strings.Cut(after, "}")
		if !opens || !closes {
			return expanded.String() + text
		}
		name, count, isTail := strings.Cut(inside, ": -")
		length, err := strconv.ParseUint(count, 10, 16)
		switch {
		case !isVariableName(name) || isTail && err != nil:
			expanded.WriteString(before + "${")
			rest = after
		case isTail:
			whole := value(name)
			expanded.WriteString(before + whole[max(0, len(whole)-int(length)):])
		default:
			expanded.WriteString(before + value(name))
		}
		text = rest
	}
}
