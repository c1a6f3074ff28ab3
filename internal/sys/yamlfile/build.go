package yamlfile

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

// A builder turns the parser's syntax tree into Nodes.
type builder struct {
	file    string
	aliases Aliases
	anchors map[string]*Node
}

func (b builder) at(line int) *Node { return &Node{File: b.file, Line: line, size: 1} }

func (b builder) document(file *ast.File) (*Node, error) {
	root := b.at(1)
	for _, doc := range file.Docs {
		if _, directive := doc.Body.(*ast.DirectiveNode); directive || doc.Body == nil {
			continue
		}
		body, err := b.build(doc.Body, 0)
		switch {
		case err != nil:
			return nil, err
		case root.Kind == Null:
			root = body
		case body.Kind != Null:
			return nil, body.Errorf("a second document starts here: remove the --- above it")
		}
	}
	return root, nil
}

func (b builder) build(source ast.Node, depth int) (*Node, error) {
	n := b.at(source.GetToken().Position.Line)
	if depth > MaxDepth {
		return nil, b.tooDeep(n.Line)
	}
	var err error
	switch source := source.(type) {
	case *ast.NullNode:
		if source.Token.Type == token.NullType {
			n.null = source.Token.Value
		}
	case *ast.StringNode:
		n.Kind, n.Value = Scalar, source.Value
	case *ast.LiteralNode:
		n.Kind, n.Value = Scalar, source.Value.Value
	case *ast.TagNode:
		return b.build(source.Value, depth+1)
	case *ast.MappingKeyNode:
		return b.build(source.Value, depth+1)
	case *ast.AnchorNode:
		n, err = b.build(source.Value, depth+1)
		b.anchors[source.Name.GetToken().Value] = n
	case *ast.AliasNode:
		return b.alias(n, source.Value.GetToken().Value)
	case *ast.SequenceNode:
		err = b.fillList(n, source.Values, depth+1)
	case *ast.MappingNode:
		err = b.fillMap(n, source.Values, depth+1)
	case *ast.MappingValueNode:
		err = b.fillMap(n, []*ast.MappingValueNode{source}, depth+1)
	default:
		n.Kind, n.Value = Scalar, source.GetToken().Value
	}
	return n, err
}

func (b builder) alias(at *Node, name string) (*Node, error) {
	target := b.anchors[name]
	switch {
	case b.aliases == RefuseAliases:
		return nil, at.Errorf("aliases such as *%s are not allowed here: write the value out", name)
	case target == nil:
		return nil, at.Errorf("*%s names no earlier anchor; to mean the text, put it in quotes", name)
	}
	return target, nil
}

// child builds one value inside parent and counts it against the limit.
func (b builder) child(parent *Node, source ast.Node, depth int) (*Node, error) {
	n, err := b.build(source, depth)
	if err != nil {
		return nil, err
	}
	// Long text counts as several values, so that aliases cannot multiply it.
	if parent.size += n.size + len(n.Value)/64; parent.size > MaxValues {
		return nil, parent.Errorf("aliases expand to more than the limit of %d values", MaxValues)
	}
	return n, nil
}

func (b builder) fillList(n *Node, items []ast.Node, depth int) error {
	n.Kind = List
	for _, source := range items {
		item, err := b.child(n, source, depth)
		if err != nil {
			return err
		}
		n.Items = append(n.Items, item)
	}
	return nil
}

func (b builder) fillMap(n *Node, pairs []*ast.MappingValueNode, depth int) error {
	n.Kind = Map
	keys := map[string]*Node{}
	var merged []*Node
	for _, pair := range pairs {
		key, err := b.build(pair.Key, depth)
		if err != nil {
			return err
		}
		value, err := b.child(n, pair.Value, depth)
		switch {
		case err != nil:
			return err
		case pair.Key.IsMergeKey() && value.Kind == List:
			merged = append(merged, value.Items...)
		case pair.Key.IsMergeKey():
			merged = append(merged, value)
		case key.Kind != Scalar:
			return key.Errorf("a key must be a name, not %s", key.Kind)
		case keys[key.Value] != nil:
			return key.Errorf("the key %q is already set on line %d", key.Value, keys[key.Value].Line)
		default:
			keys[key.Value] = key
			n.Entries = append(n.Entries, Entry{key, value})
		}
	}
	for _, other := range merged {
		entries, err := other.Map("the value of <<")
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if keys[entry.Key.Value] == nil {
				keys[entry.Key.Value] = entry.Key
				n.Entries = append(n.Entries, entry)
			}
		}
	}
	return nil
}
