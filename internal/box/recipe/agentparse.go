package recipe

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"paddock/internal/driver"
	"paddock/internal/net/policy"
	"paddock/internal/sys/settings"
	"paddock/internal/sys/yamlfile"
)

func readAgent(n *yamlfile.Node, what string) (*Agent, error) {
	a := Agent{Position: positionOf(n)}
	err := n.Fields(what,
		yamlfile.Into("name", &a.Name, readAgentName),
		yamlfile.Into("prompt", &a.Prompt, readPromptWords),
		yamlfile.Into("resume", &a.Resume, readWords),
		yamlfile.Into("conversation", &a.Conversation, readHomePath),
		yamlfile.Into("folders", &a.Folders, listOf(readAgentFolder)),
		yamlfile.Into("instructions", &a.Instructions, readHomePath),
		yamlfile.Into("copy", &a.Copy, eachOf(readHomePath)),
		yamlfile.Into("settings", &a.Settings, listOf(readAgentSettings)),
		yamlfile.Into("variables", &a.Variables, eachOf(readVariableName)),
		yamlfile.Into("keys", &a.Keys, readAgentKeys),
		yamlfile.Into("login", &a.Login, readAgentLogin),
		yamlfile.Into("background_hosts", &a.BackgroundHosts, readPatterns),
		yamlfile.Into("signs", &a.Signs, readSigns))
	return &a, err
}

// eachOf makes a reader of texts into one of a list of them.
func eachOf(read func(*yamlfile.Node, string) (string, error)) func(*yamlfile.Node, string) ([]string, error) {
	return func(n *yamlfile.Node, what string) ([]string, error) {
		return yamlfile.ListOf(n, what, func(item *yamlfile.Node) (string, error) { return read(item, "each item of "+what) })
	}
}

// readAgentName reads what will also name a file.
func readAgentName(n *yamlfile.Node, what string) (string, error) {
	name, err := readLine(n, what)
	if err == nil && (name == "" || IsPath(name)) {
		err = n.Errorf("%q cannot name an agent: use a word, such as claude-work", name)
	}
	return name, err
}

// readWords is readCommand for words that are added to a command, where no shell runs.
func readWords(n *yamlfile.Node, what string) ([]string, error) {
	if _, err := n.List(what); err != nil {
		return nil, err
	}
	return readCommand(n, what)
}

func readPromptWords(n *yamlfile.Node, what string) ([]string, error) {
	words, err := readWords(n, what)
	if err == nil && !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, PromptMark) }) {
		err = n.Errorf(`%s must say where the prompt goes, as in [--, "%s"]`, what, PromptMark)
	}
	return words, err
}

func readVariableName(n *yamlfile.Node, what string) (string, error) {
	name, err := n.Text(what)
	if err == nil && !isVariableName(name) {
		err = n.Errorf("%s must be a variable's name, without a $", what)
	}
	return name, err
}

// readHomePath reads a path below the home, or a pattern for some.
func readHomePath(n *yamlfile.Node, what string) (string, error) {
	written, err := readLiteral(n, what)
	if err != nil {
		return "", err
	}
	cleaned := path.Clean(written)
	if !strings.HasPrefix(cleaned, "~/") || slices.Contains(strings.Split(written, "/"), "..") {
		return "", n.Errorf(`%s must start with ~/ and have no "..", not %q`, what, written)
	}
	if _, err := path.Match(cleaned, ""); err != nil {
		return "", n.Errorf("%s has a [ or \\ that makes no pattern: %q", what, written)
	}
	return cleaned, nil
}

func readAgentFolder(n *yamlfile.Node) (folder AgentFolder, err error) {
	if n.Kind != yamlfile.Map {
		folder.Path, err = readHomePath(n, "a folder")
		return folder, err
	}
	err = n.Fields("a folder", yamlfile.Into("path", &folder.Path, readHomePath), yamlfile.Into("variable", &folder.Variable, readVariableName))
	if err == nil && folder.Path == "" {
		err = n.Errorf("a folder needs a path, such as ~/.claude")
	}
	return folder, err
}

func readAgentSettings(n *yamlfile.Node) (AgentSettings, error) {
	s := AgentSettings{Position: positionOf(n)}
	err := n.Fields("an item of settings",
		yamlfile.Into("file", &s.File, readHomePath),
		yamlfile.Into("when", &s.When, readVariableName),
		yamlfile.Into("take", &s.Take, eachOf(readLine)),
		yamlfile.Into("set", &s.Set, readSettingsText))
	format := settings.FormatOf(s.File)
	switch {
	case err != nil:
		return s, err
	case s.File == "" || s.Set == "" && len(s.Take) == 0:
		return s, n.Errorf("an item of settings needs a file, and take or set")
	case format == "" && len(s.Take) > 0:
		return s, n.Errorf("take needs a file of JSON, TOML or YAML, and %s is named as none: list it under copy", s.File)
	case format == "":
		return s, nil
	}
	if _, err := format.Parse([]byte(s.Set)); err != nil {
		return s, n.Errorf("set for %s: %w", s.File, err)
	}
	return s, nil
}

func readSettingsText(n *yamlfile.Node, what string) (string, error) {
	if n.Kind == yamlfile.Map {
		return "", n.Errorf("%s is a text in the file's own format: put it in single quotes, or below a |", what)
	}
	return n.Text(what)
}

func readAgentKeys(n *yamlfile.Node, what string) (map[string]AgentKey, error) {
	entries, err := n.Map(what)
	keys := map[string]AgentKey{}
	for _, entry := range entries {
		name, err := readVariableName(entry.Key, "a key's name")
		if err != nil {
			return nil, err
		}
		if keys[name], err = readAgentKey(entry.Value, "the key "+name); err != nil {
			return nil, err
		}
	}
	return keys, err
}

// readAgentKey quotes nothing in its errors: someone may have pasted the value there.
func readAgentKey(n *yamlfile.Node, what string) (key AgentKey, err error) {
	if n.Kind == yamlfile.Map {
		err = n.Fields(what, yamlfile.Into("hosts", &key.Hosts, readPatterns), yamlfile.Into("url", &key.URL, readVariableName))
	}
	hosts, _ := policy.ParsePatterns(key.Hosts)
	if err == nil && (len(hosts) == 0 || slices.ContainsFunc(hosts, func(host policy.Pattern) bool { return !host.IsName() })) {
		err = n.Errorf("%s needs the names of the hosts that may be sent it, as in {hosts: [api.example.com]}", what)
	}
	return key, err
}

func readAgentLogin(n *yamlfile.Node, what string) (*AgentLogin, error) {
	var login AgentLogin
	err := n.Fields(what,
		yamlfile.Into("file", &login.File, readHomePath),
		yamlfile.Into("take", &login.Take, eachOf(readLine)),
		yamlfile.Into("command", &login.Command, readCommand),
		yamlfile.Into("hosts", &login.Hosts, readPatterns))
	if err == nil && login.File == "" {
		err = n.Errorf("%s needs the file in which the agent keeps it", what)
	}
	return &login, err
}

func readSigns(n *yamlfile.Node, what string) (signs AgentSigns, err error) {
	err = n.Fields(what,
		yamlfile.Into("title", &signs.Title, readSignPatterns),
		yamlfile.Into("notification", &signs.Notification, readSignPatterns),
		yamlfile.Into("screen", &signs.Screen, readSignPatterns),
		yamlfile.Into("ready", &signs.Ready, parsedWith(parseReady)),
		yamlfile.Into("bell", &signs.Bell, parsedWith(parseBell)),
		yamlfile.Into("quiet", &signs.Quiet, parsedWith(parseQuiet)))
	return signs, err
}

func readSignPatterns(n *yamlfile.Node, what string) (patterns driver.Patterns, err error) {
	err = n.Fields(what,
		yamlfile.Into("working", &patterns.Working, readLine),
		yamlfile.Into("waiting", &patterns.Waiting, readLine),
		yamlfile.Into("done", &patterns.Done, readLine))
	if err != nil {
		return patterns, err
	}
	return patterns, positionOf(n).Wrap(driver.Signs{Title: patterns}.Check())
}

func parseReady(text string) (string, error) { return text, driver.Signs{Ready: text}.Check() }

func parseBell(text string) (driver.Phase, error) {
	signs := driver.Signs{Bell: driver.Phase(text)}
	return signs.Bell, signs.Check()
}

func parseQuiet(text string) (string, error) {
	quiet, err := time.ParseDuration(text)
	if err != nil || quiet <= 0 {
		return "", fmt.Errorf("quiet must be a time such as 3s, not %q", text)
	}
	return text, nil
}
