package layer

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// list returns what a directory holds, sorted.
func (v *View) list(dir *Node) ([]Node, error) {
	fds, err := v.openLayers(dir, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer closeAll(fds)
	var names []string
	var buffer [8192]byte
	for _, fd := range fds {
		for {
			size, err := unix.ReadDirent(fd, buffer[:])
			if err != nil {
				return nil, pathError("list", dir.Path, err)
			}
			if size == 0 {
				break
			}
			_, _, names = unix.ParseDirent(buffer[:size], -1, names)
		}
	}
	slices.Sort(names)
	children := make([]Node, len(names))
	count := 0
	for _, name := range slices.Compact(names) {
		found, err := v.lookUp(dir, fds, name, &children[count])
		if err != nil {
			return nil, err
		}
		if found {
			count++
		}
	}
	return children[:count], nil
}

// Load fills in the Children of everything below a node, on every core.
func (v *View) Load(node *Node) error {
	if !node.IsDir() {
		return nil
	}
	return v.load(node, make(chan struct{}, 2*runtime.GOMAXPROCS(0)))
}

func (v *View) load(dir *Node, workers chan struct{}) error {
	children, err := v.list(dir)
	if err != nil {
		return err
	}
	var pending sync.WaitGroup
	failures := make([]error, len(children))
	for i := range children {
		if !children[i].IsDir() {
			continue
		}
		select {
		case workers <- struct{}{}:
			pending.Go(func() {
				failures[i] = v.load(&children[i], workers)
				<-workers
			})
		default:
			failures[i] = v.load(&children[i], workers)
		}
	}
	pending.Wait()
	dir.Children = slices.DeleteFunc(children, Node.isEmptyIgnored)
	return cmp.Or(failures...)
}

// isEmptyIgnored reports whether n is an ignored directory in which no "!" rule restores anything.
func (n Node) isEmptyIgnored() bool { return n.ignored && len(n.Children) == 0 }

// All yields a loaded node and everything below it, parents first.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.visit(yield) }
}

func (n *Node) visit(yield func(*Node) bool) bool {
	if !yield(n) {
		return false
	}
	for i := range n.Children {
		if !n.Children[i].visit(yield) {
			return false
		}
	}
	return true
}

// A Match is a loaded tree that a pattern selects.
type Match struct {
	Name string // its path before links were followed
	Node Node
}

// Select returns what the patterns name. A pattern with wildcards may match
// nothing; any other must exist.
func (v *View) Select(patterns []string) ([]Match, error) {
	sieve, err := v.newSieve()
	if err != nil {
		return nil, err
	}
	match := sieve.match
	if v.filter.Parents {
		match = sieve.withParents
	}
	var matches []Match
	for _, pattern := range patterns {
		more, err := match(pattern)
		if err != nil {
			return nil, err
		}
		matches = append(matches, more...)
	}
	return matches, nil
}

func (s sieve) match(pattern string) ([]Match, error) {
	names, err := s.view.glob(path.Join("/", pattern))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	var matches []Match
	for _, name := range names {
		node, found, err := s.view.Resolve(name)
		wanted := false
		if err == nil && found {
			wanted, err = s.load(&node, name)
		}
		switch {
		case errors.Is(err, unix.ENOTDIR) && hasWildcard(pattern):
		case err != nil:
			return nil, err
		case found && !wanted:
		case found && !node.isEmptyIgnored():
			matches = append(matches, Match{name, node})
		case !hasWildcard(pattern):
			return nil, pathError("find", pattern, fs.ErrNotExist)
		}
	}
	return matches, nil
}

func hasWildcard(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

func (v *View) glob(pattern string) ([]string, error) {
	if !hasWildcard(pattern) {
		return []string{pattern}, nil
	}
	parents, err := v.glob(path.Dir(pattern))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, parent := range parents {
		if !hasWildcard(path.Base(pattern)) {
			names = append(names, path.Join(parent, path.Base(pattern)))
			continue
		}
		dir, _, err := v.Resolve(parent)
		if err != nil && !errors.Is(err, unix.ENOTDIR) {
			return nil, err
		}
		if !dir.IsDir() {
			continue
		}
		children, err := v.list(&dir)
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			if matched, err := path.Match(path.Base(pattern), path.Base(child.Path)); err != nil {
				return nil, err
			} else if matched {
				names = append(names, path.Join(parent, path.Base(child.Path)))
			}
		}
	}
	return names, nil
}
