package node

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"paddock/internal/place"
)

// ErrNoMatch is a handle that means no node.
var ErrNoMatch = errors.New("no node")

// ErrBlankHandle is an empty handle, which would be a prefix of everything.
var ErrBlankHandle = errors.New("the node's name is blank: see dabs ls for names")

// Match returns what a handle may mean: the node with that id or instance name,
// else those whose id starts with it, else those whose instance does.
func Match(nodes []Node, handle string) ([]Node, error) {
	if strings.TrimSpace(handle) == "" {
		return nil, ErrBlankHandle
	}
	for _, matches := range []func(Node) bool{
		func(n Node) bool { return n.ID == handle },
		func(n Node) bool { return n.Instance == handle },
		func(n Node) bool { return strings.HasPrefix(n.ID, handle) },
		func(n Node) bool { return strings.HasPrefix(n.Instance, handle) },
	} {
		var found []Node
		for _, n := range nodes {
			if matches(n) {
				found = append(found, n)
			}
		}
		if len(found) > 0 {
			return withoutTaskBoxes(found), nil
		}
	}
	return nil, fmt.Errorf("%w matches %q: see dabs ls --all", ErrNoMatch, handle)
}

// withoutTaskBoxes counts a task and its box as one match.
func withoutTaskBoxes(matches []Node) []Node {
	return slices.DeleteFunc(slices.Clone(matches), func(box Node) bool {
		return box.OfTask && slices.ContainsFunc(matches, func(n Node) bool { return n.ID == box.Parent })
	})
}

// Only returns the one match of a handle.
func Only(matches []Node, handle string) (Node, error) {
	if len(matches) == 1 {
		return matches[0], nil
	}
	var ids []string
	for _, n := range matches {
		ids = append(ids, n.Name())
	}
	return Node{}, fmt.Errorf("%q is ambiguous (%s): type more of the name", handle, place.FirstFew(ids))
}

// SurelyMeans reports whether a handle that matches the node is too precise to
// be the name of some other, removed node. Removal asks for that.
func (n Node) SurelyMeans(handle string) bool {
	switch {
	case handle == n.ID || handle == n.Instance:
		return true
	case n.Kind == Project:
		// People name boxes after their project's folder.
		return len(handle) > len(n.ID)-suffixDigits
	case strings.HasPrefix(n.ID, handle):
		return isGenerated(n.ID)
	}
	return len(handle) > strings.LastIndex(n.Instance, "-")+1
}
