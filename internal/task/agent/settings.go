package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"paddock/internal/box/recipe"
	"paddock/internal/driver/hostsystem"
	"paddock/internal/net/policy"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/settings"
	"paddock/internal/sys/textfile"
)

// seedSettings writes each file that the recipe has settings for.
func (f *furnisher) seedSettings() error {
	var done []string
	for _, first := range f.Settings {
		if slices.Contains(done, first.File) {
			continue
		}
		done = append(done, first.File)
		items := slices.DeleteFunc(slices.Clone(f.Settings), func(s recipe.AgentSettings) bool { return s.File != first.File })
		if err := f.makeFolder(path.Dir(belowHome(first.File))); err != nil {
			return err
		}
		seed := f.mergeSettings
		if settings.FormatOf(first.File) == "" {
			seed = f.writeText
		}
		if err := seed(first.File, items); err != nil {
			return first.Position.Wrap(fmt.Errorf("%s: %w", first.File, err))
		}
	}
	return nil
}

// variable returns one of the box's. A secret's value there is its placeholder.
func (f *furnisher) variable(name string) string {
	switch name {
	case "HOME":
		return f.Home
	case "PWD":
		return f.Spec.Workdir
	}
	value, _ := environ.Lookup(f.Spec.Env, name)
	return value
}

func (f *furnisher) expand(text string) string { return recipe.ExpandVariables(text, f.variable) }

func (f *furnisher) applies(s recipe.AgentSettings) bool {
	return s.When == "" || f.variable(s.When) != ""
}

// writeText gives a file of no known format the last text that applies.
func (f *furnisher) writeText(file string, items []recipe.AgentSettings) error {
	for _, item := range slices.Backward(items) {
		if f.applies(item) {
			return f.writeKept(belowHome(file), []byte(f.expand(item.Set)))
		}
	}
	return f.kept.RemoveAll(belowHome(file))
}

// mergeSettings has three layers: the user's settings, over them what was chosen in
// this place, such as another model, and on top what the recipe sets.
func (f *furnisher) mergeSettings(file string, items []recipe.AgentSettings) error {
	format := settings.FormatOf(file)
	chosen, forced := f.keptSettings(file), settings.Tree{}
	var patterns []string
	for _, item := range items {
		tree, err := format.Parse([]byte(item.Set))
		if err != nil {
			return err
		}
		// Parsing comes first, so that no value can be taken for syntax.
		tree = settings.Rewrite(tree, f.expand)
		if f.applies(item) {
			settings.Merge(forced, tree)
			patterns = append(patterns, item.Take...)
		} else {
			settings.Remove(chosen, tree) // it may have applied to an earlier box
		}
	}
	merged := f.usersSettings(file, patterns)
	settings.Merge(merged, chosen)
	settings.Merge(merged, forced)
	if len(merged) == 0 {
		return f.kept.RemoveAll(belowHome(file))
	}
	text, err := format.Text(merged)
	if err != nil {
		return err
	}
	return f.writeKept(belowHome(file), text)
}

// keptSettings returns what an earlier box left in a file. If that makes no sense, the agent starts afresh.
func (f *furnisher) keptSettings(file string) settings.Tree {
	const largest = 8 << 20
	// A pipe must not hold up the boot.
	opened, err := f.kept.OpenFile(belowHome(file), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return settings.Tree{}
	}
	defer opened.Close()
	var tree settings.Tree
	text, err := filetree.ReadOpen(opened, largest)
	if err == nil {
		tree, err = settings.FormatOf(file).Parse(text)
	}
	if err != nil {
		f.engine.Note(fmt.Sprintf("%s of the last box is written anew, as it cannot be read", file))
		return settings.Tree{}
	}
	return tree
}

// usersSettings returns those of the user's own file that the patterns name, without credentials.
func (f *furnisher) usersSettings(file string, patterns []string) settings.Tree {
	taken := settings.Tree{}
	if len(patterns) == 0 {
		return taken
	}
	source := f.onHost(file)
	var all settings.Tree
	text, err := textfile.Read(source)
	if err == nil {
		all, err = settings.FormatOf(file).Parse(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.engine.Note(fmt.Sprintf("the box goes without your settings in %s: %v", source, err))
	}
	for _, pattern := range patterns {
		settings.Merge(taken, settings.Pick(all, pattern))
	}
	dropped := settings.Drop(taken, func(name, text string) bool {
		return hostsystem.IsCredentialSetting(name, text) || f.holdsKey(text)
	})
	if len(dropped) > 0 {
		slices.Sort(dropped)
		f.engine.Note(fmt.Sprintf("left out of %s, as credentials: %s", source, strings.Join(dropped, ", ")))
	}
	return taken
}

// holdsKey reports whether a text has the value of one of the box's secrets.
func (f *furnisher) holdsKey(text string) bool {
	return slices.ContainsFunc(f.Spec.Network.Secrets, func(s policy.Secret) bool { return strings.Contains(text, s.Value) })
}
