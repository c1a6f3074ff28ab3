// Package yamlfile reads the YAML that people write into a small tree. Every
// scalar stays the text that was typed, and every error names file and line.
package yamlfile

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is the shape of a Node.
type Kind int

const (
	Null Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a mapping"}[k]
}

// A Node is one value, with aliases and merge keys already applied.
type Node struct {
	Kind    Kind
	Value   string  // of a Scalar
	Items   []*Node // of a List
	Entries []Entry // of a Map, in the file's order
	File    string
	Line    int
	null    string // how a Null was typed
	size    int    // values in this one, with aliases expanded
}

// An Entry is one key of a mapping. Key is always a Scalar.
type Entry struct{ Key, Value *Node }

// Errorf returns an error that points at n.
func (n *Node) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", n.File, n.Line, fmt.Errorf(format, args...))
}

func (n *Node) expect(kind Kind, what string) error {
	if n.Kind == kind || n.Kind == Null {
		return nil
	}
	return n.Errorf("%s must be %s, not %s", what, kind, n.Kind)
}

// Text returns a scalar as it was typed; null is empty. Here and below, what
// names the value in errors.
func (n *Node) Text(what string) (string, error) {
	return n.Value, n.expect(Scalar, what)
}

// Literal is Text for places where ~ and null mean themselves.
func (n *Node) Literal(what string) (string, error) {
	return n.Value + n.null, n.expect(Scalar, what)
}

// Bool returns a truth value in any of its usual spellings; null is false.
func (n *Node) Bool(what string) (bool, error) {
	switch strings.ToLower(n.Value) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	if n.Kind == Null {
		return false, nil
	}
	return false, n.Errorf("%s must be true or false", what)
}

// List returns the items of a list; null has none.
func (n *Node) List(what string) ([]*Node, error) {
	return n.Items, n.expect(List, what)
}

// ListOf reads each item of a list with read.
func ListOf[T any](n *Node, what string, read func(*Node) (T, error)) ([]T, error) {
	items, err := n.List(what)
	if err != nil {
		return nil, err
	}
	var values []T
	for _, item := range items {
		value, err := read(item)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// Texts returns a list of scalars.
func (n *Node) Texts(what string) ([]string, error) {
	return ListOf(n, what, func(item *Node) (string, error) { return item.Text("each item of " + what) })
}

// Map returns the entries of a mapping; null has none.
func (n *Node) Map(what string) ([]Entry, error) {
	return n.Entries, n.expect(Map, what)
}

// A Field reads the value of one key of a mapping.
type Field struct {
	Key  string
	Read func(*Node) error
}

// Into makes a Field that stores what read returns, such as (*Node).Text.
func Into[T any](key string, target *T, read func(*Node, string) (T, error)) Field {
	return Field{key, func(n *Node) (err error) {
		*target, err = read(n, key)
		return err
	}}
}

// Fields reads a mapping whose keys must all be among fields.
func (n *Node) Fields(what string, fields ...Field) error {
	entries, err := n.Map(what)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == entry.Key.Value })
		if i < 0 {
			var known []string
			for _, field := range fields {
				known = append(known, field.Key)
			}
			return entry.Key.Errorf("unknown key %q in %s (known: %s)", entry.Key.Value, what, strings.Join(known, ", "))
		}
		if err := fields[i].Read(entry.Value); err != nil {
			return err
		}
	}
	return nil
}
