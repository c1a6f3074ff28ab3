// Package devcontainer reads the image, environment and user that a
// devcontainer.json describes.
package devcontainer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tailscale/hujson"

	"paddock/internal/sys/state"
	"paddock/internal/sys/textfile"
)

// A Container is what we take from the file. It has an Image or a Dockerfile.
type Container struct {
	File                string
	Image               string
	Dockerfile, Context string // absolute
	Target              string
	Args                map[string]string
	User                string
	HostVariables       []string // that the file asks for, sorted
	NotApplied          []string // keys, sorted

	containerEnv, remoteEnv map[string]string
	values                  values
}

// Find returns the file that path means: itself, or the one in that project.
func Find(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return path, err
	}
	for _, name := range []string{".devcontainer/devcontainer.json", ".devcontainer.json", "devcontainer.json"} {
		if _, err := os.Stat(filepath.Join(path, name)); err == nil {
			return filepath.Join(path, name), nil
		}
	}
	return "", fmt.Errorf("%s has no .devcontainer/devcontainer.json: give the path of the file", path)
}

// Read reads a file for the project in folder, which a box sees at workdir.
func Read(file, folder, workdir string, hostEnv func(string) (string, bool)) (*Container, error) {
	text, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	c := &Container{File: file, values: values{folder: folder, workdir: workdir, hostEnv: hostEnv}}
	if err := c.parse(text); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return c, nil
}

// An object gives up its keys one by one; those left are not applied.
type object struct {
	prefix string
	keys   map[string]json.RawMessage
	err    error
}

func take[T any](from *object, key, shape string) (value T) {
	if raw, ok := from.keys[key]; ok && json.Unmarshal(raw, &value) != nil {
		from.err = cmp.Or(from.err, fmt.Errorf("%s%s must be %s", from.prefix, key, shape))
	}
	delete(from.keys, key)
	return value
}

// text takes a key out of its object. Where two keys mean the same, both are
// taken, so that neither is reported as not applied.
func (c *Container) text(from *object, key string) string {
	return c.values.expand(take[string](from, key, "a string"), nil)
}

// variables leaves out those that are null, and spells numbers as they were typed.
func variables(from *object, key string) map[string]string {
	result := map[string]string{}
	for name, raw := range take[map[string]json.RawMessage](from, key, "an object") {
		value := string(raw)
		switch raw[0] {
		case 'n':
			continue
		case '"':
			_ = json.Unmarshal(raw, &value)
		case '[', '{':
			from.err = cmp.Or(from.err, fmt.Errorf("%s%s.%s must be a string", from.prefix, key, name))
		}
		result[name] = value
	}
	return result
}

func (c *Container) parse(text []byte) error {
	if err := checkDepth(text); err != nil {
		return err
	}
	standard, err := hujson.Standardize(append(text, '\n'))
	if err != nil {
		return err
	}
	top := &object{}
	if json.Unmarshal(standard, &top.keys) != nil {
		return errors.New("it must hold one JSON object")
	}
	build := &object{prefix: "build.", keys: take[map[string]json.RawMessage](top, "build", "an object")}
	c.Image, c.Target = c.text(top, "image"), c.text(build, "target")
	c.User = cmp.Or(c.text(top, "remoteUser"), c.text(top, "containerUser"))
	c.Args, c.containerEnv, c.remoteEnv = variables(build, "args"), variables(top, "containerEnv"), variables(top, "remoteEnv")
	for name, value := range c.Args {
		c.Args[name] = c.values.expand(value, nil)
	}
	c.Env(nil) // to learn which variables of the host it uses
	context := cmp.Or(c.text(build, "context"), c.text(top, "context"), ".")
	if dockerfile := cmp.Or(c.text(build, "dockerfile"), c.text(top, "dockerFile")); dockerfile != "" {
		dir := filepath.Dir(c.File)
		c.Image, c.Dockerfile, c.Context = "", state.PathFrom(dir, dockerfile), state.PathFrom(dir, context)
	}
	for _, label := range []string{"name", "$schema"} {
		delete(top.keys, label)
	}
	for _, rest := range []*object{top, build} {
		for key := range rest.keys {
			c.NotApplied = append(c.NotApplied, rest.prefix+key)
		}
	}
	slices.Sort(c.NotApplied)
	c.HostVariables = slices.Sorted(maps.Keys(c.values.asked))
	switch err := cmp.Or(top.err, build.err); {
	case err != nil || c.Image != "" || c.Dockerfile != "":
		return err
	case top.keys["dockerComposeFile"] != nil:
		return errors.New("dockerComposeFile is not supported: name the service's image or Dockerfile in the recipe")
	}
	return errors.New("it has neither image nor build.dockerfile")
}

// checkDepth spares the parser, which recurses, a file of nothing but brackets.
func checkDepth(text []byte) error {
	const deepest = 1000
	depth := 0
	for _, character := range text {
		switch character {
		case '[', '{':
			if depth++; depth > deepest {
				return fmt.Errorf("it is nested more than %d deep", deepest)
			}
		case ']', '}':
			depth = max(0, depth-1)
		}
	}
	return nil
}

// Env lays containerEnv and then remoteEnv over an image's NAME=value list.
func (c *Container) Env(imageEnv []string) []string {
	env := slices.Clone(imageEnv)
	for _, layer := range []map[string]string{c.containerEnv, c.remoteEnv} {
		below := slices.Clone(env)
		for _, name := range slices.Sorted(maps.Keys(layer)) {
			env = append(env, name+"="+c.values.expand(layer[name], below))
		}
	}
	return env
}
