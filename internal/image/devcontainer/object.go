package devcontainer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// An object is a JSON object that gives up its keys one by one, so that those
// which nobody took can be named. It keeps the first mistake that it meets.
type object struct {
	prefix  string
	names   []string // in the order of the text
	keys    map[string]json.RawMessage
	mistake *error // shared with the objects inside it
}

// parseObject reads JSON that may have comments and trailing commas.
func parseObject(text []byte) (*object, error) {
	if err := checkDepth(text); err != nil {
		return nil, err
	}
	standard, err := hujson.Standardize(append(text, '\n'))
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	top := &object{mistake: new(error)}
	if !top.fill(standard) {
		return nil, errors.New("it must hold one JSON object")
	}
	return top, nil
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

// fill reports whether well-formed JSON is an object. Null counts as an empty one.
func (o *object) fill(raw json.RawMessage) bool {
	o.keys = map[string]json.RawMessage{}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return first == nil
	}
	for decoder.More() {
		token, _ := decoder.Token()
		name, isName := token.(string)
		var value json.RawMessage
		if !isName || decoder.Decode(&value) != nil {
			return false
		}
		if o.keys[name] == nil {
			o.names = append(o.names, name)
		}
		o.keys[name] = value
	}
	return true
}

func (o *object) err() error { return *o.mistake }

func (o *object) fail(key, shape string) {
	*o.mistake = cmp.Or(*o.mistake, fmt.Errorf("%s%s must be %s", o.prefix, key, shape))
}

// startsWith tells a value's type by its first character.
func (o *object) startsWith(key string, character byte) bool {
	return len(o.keys[key]) > 0 && o.keys[key][0] == character
}

func take[T any](from *object, key, shape string) (value T) {
	if raw, ok := from.keys[key]; ok && json.Unmarshal(raw, &value) != nil {
		from.fail(key, shape)
	}
	from.drop(key)
	return value
}

func (o *object) drop(keys ...string) {
	for _, key := range keys {
		delete(o.keys, key)
	}
}

// left lists the keys that were not taken.
func (o *object) left() (keys []string) {
	for _, name := range o.names {
		if o.keys[name] != nil {
			keys = append(keys, o.prefix+name)
		}
	}
	return keys
}

func (o *object) text(key string) string   { return take[string](o, key, "a string") }
func (o *object) flag(key string) *bool    { return take[*bool](o, key, "true or false") }
func (o *object) list(key string) []string { return take[[]string](o, key, "a list of strings") }

func (o *object) textOrList(key string) []string {
	if o.startsWith(key, '"') {
		return []string{o.text(key)}
	}
	return take[[]string](o, key, "a string or a list of strings")
}

// items takes a list whose items may differ in type. One item needs no brackets.
func (o *object) items(key string) []json.RawMessage {
	if o.keys[key] == nil || o.startsWith(key, '[') || o.startsWith(key, 'n') {
		return take[[]json.RawMessage](o, key, "a list")
	}
	return []json.RawMessage{take[json.RawMessage](o, key, "a list")}
}

// child takes an object. A missing one is empty.
func (o *object) child(key string) *object {
	return o.inner(key, take[json.RawMessage](o, key, "an object"))
}

// inner opens an object that was found under key.
func (o *object) inner(key string, raw json.RawMessage) *object {
	inner := &object{prefix: o.prefix + key + ".", mistake: o.mistake}
	if !inner.fill(raw) {
		o.fail(key, "an object")
	}
	return inner
}

// A variable is one pair of an object such as containerEnv.
type variable struct {
	name, value string
	unset       bool // it is null
}

// variables takes an object of plain values.
func (o *object) variables(key string) []variable { return o.child(key).asVariables() }

func (o *object) asVariables() (pairs []variable) {
	for _, name := range o.names {
		unset := o.startsWith(name, 'n')
		pairs = append(pairs, variable{name: name, value: o.plain(name), unset: unset})
	}
	return pairs
}

// plain takes a string, or a number or boolean as it was typed.
func (o *object) plain(key string) string {
	raw := take[json.RawMessage](o, key, "a string")
	value, ok := plainText(raw)
	if !ok {
		o.fail(key, "a string")
	}
	return value
}

func plainText(raw json.RawMessage) (text string, ok bool) {
	switch {
	case len(raw) == 0 || raw[0] == 'n':
		return "", true
	case raw[0] == '[' || raw[0] == '{':
		return "", false
	case raw[0] == '"':
		err := json.Unmarshal(raw, &text)
		return text, err == nil
	}
	return string(raw), true
}
