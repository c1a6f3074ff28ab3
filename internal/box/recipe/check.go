package recipe

import (
	"regexp"
	"slices"

	"paddock/internal/change/check"
	"paddock/internal/sys/yamlfile"
)

// mostChecks bounds the logs that a verdict keeps.
const mostChecks = 50

// ChecksIn returns the checks in the text of a project's file. It reads no other key,
// so that a mistake elsewhere in the file does not stop the landing that would mend it.
func ChecksIn(name string, text []byte) ([]check.Command, error) {
	root, err := yamlfile.Parse(name, text, yamlfile.AllowAliases)
	if err != nil {
		return nil, err
	}
	for _, key := range []string{"task", "check"} {
		if !slices.ContainsFunc(root.Entries, func(e yamlfile.Entry) bool { return e.Key.Value == key }) {
			return nil, nil
		}
		root = valueOf(root, key)
	}
	return readChecks(root, "check")
}

// readChecks reads one command, or a mapping of names to commands.
func readChecks(n *yamlfile.Node, what string) (checks []check.Command, err error) {
	if isEmpty(n) || n.Kind == yamlfile.Null {
		return nil, nil
	}
	if n.Kind != yamlfile.Map {
		argv, err := readCheck(n, what)
		return []check.Command{{Name: "check", Argv: argv}}, err
	}
	if len(n.Entries) > mostChecks {
		return nil, n.Errorf("%s has more than the limit of %d commands", what, mostChecks)
	}
	validName := regexp.MustCompile(`^[\pL\pN][\pL\pN ._:/-]{0,39}$`)
	for _, entry := range n.Entries {
		name := entry.Key.Value
		if !validName.MatchString(name) {
			return nil, entry.Key.Errorf("%q cannot name a check: use up to 40 letters, digits, spaces and . _ : / -", name)
		}
		argv, err := readCheck(entry.Value, name)
		if err != nil {
			return nil, err
		}
		checks = append(checks, check.Command{Name: name, Argv: argv})
	}
	return checks, nil
}

func readCheck(n *yamlfile.Node, what string) ([]string, error) {
	argv, err := readScript(n, what)
	if err == nil && len(argv) == 0 {
		err = n.Errorf("%s needs a command", what)
	}
	return argv, err
}

// ForChecks returns the recipe in which the work of a place that is no task is checked.
// Like an agent's, it has the user's toolchains and reaches only their package registries.
func (r *Registry) ForChecks() (Entry, error) {
	const text = `recipes: {check: {image: shell, user: agent, command: [sh], tools: [toolchains],
  sources: [{worktree: ., path: /work}], egress: {allow: [packages]}}}`
	root, err := yamlfile.Parse("the recipe for checks", []byte(text), yamlfile.AllowAliases)
	if err != nil {
		return Entry{}, err
	}
	file, err := Parse(root)
	if err != nil {
		return Entry{}, err
	}
	entry := file.Recipes[0]
	entry.Layer, entry.Base, entry.Files = Bundled, r.cwd, r.files
	return r.Task().Over(entry)
}
