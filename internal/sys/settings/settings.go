// Package settings reads, merges and writes other programs' files of settings.
// Their shapes are not ours to know, so values are untyped.
package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"paddock/internal/sys/yamlfile"
)

// A Tree is a file's settings by name. A group of settings is a Tree too.
type Tree = map[string]any

// A Format is a syntax for a Tree.
type Format string

// The formats. JSON may have comments and trailing commas.
const (
	JSON Format = "JSON"
	TOML Format = "TOML"
	YAML Format = "YAML"
)

// FormatOf tells a file's format by its name. It is empty for any other file.
func FormatOf(name string) Format {
	switch path.Ext(name) {
	case ".json", ".jsonc":
		return JSON
	case ".toml":
		return TOML
	case ".yaml", ".yml":
		return YAML
	}
	return ""
}

// Parse reads a text. A blank one has no settings.
func (f Format) Parse(text []byte) (Tree, error) {
	var tree Tree
	var err error
	switch {
	case len(bytes.TrimSpace(text)) == 0:
	case f.hasTooManyMarks(text):
		err = errTooManyParts
	case f == JSON:
		tree, err = parseJSON(text)
	case f == TOML:
		err = toml.Unmarshal(text, &tree)
	default:
		tree, err = parseYAML(text)
	}
	if err == nil && roomAfter(tree, 0, mostWritten) < 0 {
		err = errTooManyParts
	}
	if err != nil {
		// Further lines would quote the text, which may hold a credential.
		reason, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("it is not a mapping in %s: %s", f, reason)
	}
	if tree == nil {
		tree = Tree{}
	}
	return tree, nil
}

var errTooManyParts = errors.New("it has too many parts")

// hasTooManyMarks bounds how deep a text can nest and how many values it can have, which not every parser does.
func (f Format) hasTooManyMarks(text []byte) bool {
	marks, most := "[{,", 100_000
	if f == TOML {
		// Dots nest too, and the parser compares each key with all the others.
		marks, most = "[{,.=", 20_000
	}
	for _, mark := range []byte(marks) {
		most -= bytes.Count(text, []byte{mark})
	}
	return most < 0
}

// mostWritten bounds the bytes of a tree's Text, roughly. That can be thousands of
// times the size of what was parsed, as indentation and TOML's headers repeat the way to each value.
const mostWritten = 16 << 20

// roomAfter takes from room the most that writing a value needs, when the way to it has that many bytes.
func roomAfter(value any, way, room int) int {
	const indent = 2
	if room -= way; room < 0 {
		return room
	}
	switch value := value.(type) {
	case string:
		room -= len(value)
	case Tree:
		for name, inner := range value {
			room = roomAfter(inner, way+indent+len(name), room)
		}
	case []any:
		for _, item := range value {
			room = roomAfter(item, way+indent, room)
		}
	}
	return room
}

func parseJSON(text []byte) (tree Tree, err error) {
	// A comment on the last line needs its end.
	plain, err := hujson.Standardize(append(bytes.Clone(text), '\n'))
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.UseNumber() // so that large numbers keep their digits
	err = decoder.Decode(&tree)
	return tree, err
}

func parseYAML(text []byte) (tree Tree, err error) {
	// This holds the text to limits of size and depth.
	if _, err := yamlfile.Parse("line", text, yamlfile.AllowAliases); err != nil {
		return nil, err
	}
	err = yaml.Unmarshal(text, &tree)
	return tree, err
}

// Text writes a tree.
func (f Format) Text(tree Tree) ([]byte, error) {
	switch f {
	case JSON:
		text, err := json.MarshalIndent(tree, "", "  ")
		return append(text, '\n'), err
	case TOML:
		return toml.Marshal(tree)
	}
	return yaml.Marshal(tree)
}
