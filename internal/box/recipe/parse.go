package recipe

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"paddock/internal/driver"
	"paddock/internal/sys/yamlfile"
)

// A File is one layer of recipes.
type File struct {
	Default   string
	DefaultAt Position
	Recipes   []Entry
	Task      *TaskBlock
}

func positionOf(n *yamlfile.Node) Position { return Position{n.File, n.Line} }

// Parse reads a recipe file's tree. One bad recipe fails the file.
func Parse(root *yamlfile.Node) (File, error) {
	var file File
	// Keys that start with x- are a place for anchors.
	known := *root
	known.Entries = slices.DeleteFunc(slices.Clone(root.Entries), func(e yamlfile.Entry) bool { return strings.HasPrefix(e.Key.Value, "x-") })
	for _, entry := range known.Entries {
		if key := entry.Key.Value; key == "setup" || key == "check" {
			return file, entry.Key.Errorf("%s cannot stand at the top of the file: put it under task:", key)
		}
	}
	err := known.Fields("the file",
		yamlfile.Field{Key: "default", Read: func(n *yamlfile.Node) (err error) {
			file.DefaultAt = positionOf(n)
			file.Default, err = readLine(n, "default")
			return err
		}},
		yamlfile.Into("task", &file.Task, readTask),
		yamlfile.Into("recipes", &file.Recipes, readRecipes))
	linkBuiltImages(file)
	return file, err
}

func readRecipes(n *yamlfile.Node, what string) ([]Entry, error) {
	entries, err := n.Map(what)
	if err != nil {
		return nil, err
	}
	var recipes []Entry
	for _, entry := range entries {
		name, err := readLine(entry.Key, "a recipe's name")
		if err != nil {
			return nil, err
		}
		if strings.TrimSpace(name) == "" || strings.HasPrefix(name, "-") || IsPath(name) {
			return nil, entry.Key.Errorf("%q cannot name a recipe: on the command line it would read as a flag, a path or nothing", name)
		}
		recipe, err := readRecipe(entry.Value, "recipe "+name)
		if err != nil {
			return nil, err
		}
		recipes = append(recipes, Entry{Name: name, Recipe: recipe, Position: positionOf(entry.Key), written: entry.Value})
	}
	return recipes, nil
}

func readRecipe(n *yamlfile.Node, what string) (Recipe, error) {
	var r Recipe
	if err := n.Fields(what, r.keys()...); err != nil {
		return r, err
	}
	if r.Extends != "" {
		// The rest depends on what it inherits.
		return r, checkDistinctPaths(r)
	} else if len(r.Without) > 0 {
		return r, valueOf(n, "without").Errorf("%s extends nothing, so it inherits nothing to be without: add extends", what)
	}
	return r, checkRecipe(r, n, what)
}

// checkRecipe refuses keys that contradict each other.
func checkRecipe(r Recipe, n *yamlfile.Node, what string) error {
	if r.Image == nil && len(r.Sockets) > 0 {
		return n.Errorf("%s has sockets but no image, so no box to put them in", what)
	}
	if r.Image == nil && r.Setup.HasCommand() {
		return n.Errorf("%s has a setup but no image, so no box to run it in", what)
	}
	if err := checkConfinement(r, n, what); err != nil {
		return err
	}
	return checkDistinctPaths(r)
}

// onlyKeys is keys for a mapping that takes some of them.
func (r *Recipe) onlyKeys(allowed ...string) []yamlfile.Field {
	return slices.DeleteFunc(r.keys(), func(f yamlfile.Field) bool { return !slices.Contains(allowed, f.Key) })
}

// ParseWorkspace reads a project's workspace.yml, which has some of a recipe's
// keys. Without an image it gets the shell image, and ownImage is false.
func ParseWorkspace(n *yamlfile.Node) (r Recipe, ownImage bool, err error) {
	const what = "the file"
	keys := r.onlyKeys("image", "env", "egress", "secrets", "host_ports", "resources", "nested", "setup")
	if err := n.Fields(what, keys...); err != nil {
		return r, false, err
	}
	ownImage = r.Image != nil
	if !ownImage {
		r.Image = &Image{Name: driver.ShellImage}
	}
	return r, ownImage, checkConfinement(r, n, what)
}

func listOf[T any](read func(*yamlfile.Node) (T, error)) func(*yamlfile.Node, string) ([]T, error) {
	return func(n *yamlfile.Node, what string) ([]T, error) { return yamlfile.ListOf(n, what, read) }
}

// readLine reads text that is shown in prompts and tables.
func readLine(n *yamlfile.Node, what string) (string, error) {
	if strings.ContainsFunc(n.Value, unicode.IsControl) {
		return "", n.Errorf("%s holds a control character, such as a line break: %q", what, n.Value)
	}
	return n.Text(what)
}

// readLiteral is readLine where a bare ~ is the home directory, not YAML's null.
func readLiteral(n *yamlfile.Node, what string) (string, error) {
	if _, err := readLine(n, what); err != nil {
		return "", err
	}
	return n.Literal(what)
}

// readBoxPath is readLine, but for a bare ~. Any other null is a missing path.
func readBoxPath(n *yamlfile.Node, what string) (string, error) {
	if typed, _ := n.Literal(what); typed == "~" {
		return typed, nil
	}
	return readLine(n, what)
}

func readCommand(n *yamlfile.Node, what string) ([]string, error) {
	word := func(item *yamlfile.Node) (string, error) {
		if item.Kind == yamlfile.Map {
			return "", item.Errorf("this word of %s reads as a mapping: put it in quotes", what)
		} else if strings.ContainsRune(item.Value, 0) {
			return "", item.Errorf("%s holds a NUL character", what)
		}
		return item.Literal("each word of " + what)
	}
	if n.Kind != yamlfile.Scalar {
		return yamlfile.ListOf(n, what, word)
	}
	line, err := word(n)
	if strings.TrimSpace(line) == "" {
		return nil, err
	}
	return []string{"sh", "-c", line}, err
}

func readEnv(n *yamlfile.Node, what string) (map[string]string, error) {
	if n.Kind == yamlfile.List {
		return nil, n.Errorf("%s must be a mapping: write NAME: value, not - NAME=value", what)
	}
	entries, err := n.Map(what)
	env := map[string]string{}
	for _, entry := range entries {
		name, err := readLine(entry.Key, "a variable's name")
		if err != nil {
			return nil, err
		}
		if name == "" || strings.Contains(name, "=") {
			return nil, entry.Key.Errorf("%q cannot name a variable: write NAME: value", name)
		}
		if env[name], err = readLiteral(entry.Value, "the value of "+name); err != nil {
			return nil, err
		}
	}
	return env, err
}

func readUser(n *yamlfile.Node, what string) (string, error) {
	user, err := readLine(n, what)
	if err != nil || user == "" {
		return "", err
	}
	for _, part := range strings.SplitN(user, ":", 2) {
		if part == "" || strings.ContainsAny(part[:1], "-.") || strings.ContainsFunc(part, func(r rune) bool { return !isNameRune(r) && r != '-' && r != '.' }) {
			return "", n.Errorf("%s must be a name or a number, with an optional :group, not %q", what, user)
		}
	}
	return user, nil
}

func readSource(n *yamlfile.Node) (Source, error) {
	s := Source{Position: positionOf(n)}
	err := n.Fields("a source",
		yamlfile.Into(string(Mount), &s.Mount, readLiteral),
		yamlfile.Into(string(Mkmount), &s.Mkmount, readLiteral),
		yamlfile.Into(string(Copy), &s.Copy, readLiteral),
		yamlfile.Into(string(Worktree), &s.Worktree, readLiteral),
		yamlfile.Into("path", &s.Path, readBoxPath),
		yamlfile.Into("ro", &s.ReadOnly, (*yamlfile.Node).Bool),
		yamlfile.Into("at", &s.At, readLine),
		yamlfile.Into("exclude", &s.Exclude, (*yamlfile.Node).Texts))
	return s, err
}

func readSocket(n *yamlfile.Node) (Socket, error) {
	s := Socket{Position: positionOf(n)}
	err := n.Fields("a socket", yamlfile.Into("socket", &s.Socket, readLine), yamlfile.Into("path", &s.Path, readBoxPath))
	switch {
	case err != nil:
	case s.Socket == "" || s.Path == "":
		err = n.Errorf("a socket needs both socket (on the host) and path (in the box)")
	case strings.Contains(s.Socket+s.Path, ":"):
		err = n.Errorf("a socket's paths cannot contain a colon")
	}
	return s, err
}

func checkDistinctPaths(r Recipe) error {
	lines := map[string]int{}
	take := func(boxPath string, at Position) error {
		cleaned := path.Clean(boxPath)
		if line, taken := lines[cleaned]; taken && boxPath != "" {
			return at.Wrap(fmt.Errorf("the box path %s is already used on line %d", cleaned, line))
		}
		lines[cleaned] = at.Line
		return nil
	}
	for _, source := range r.Sources {
		if err := take(source.Path, source.Position); err != nil {
			return err
		}
	}
	for _, socket := range r.Sockets {
		if err := take(socket.Path, socket.Position); err != nil {
			return err
		}
	}
	return nil
}
