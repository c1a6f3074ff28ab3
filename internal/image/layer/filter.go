package layer

import (
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// A Filter changes what Select takes, as the flags of COPY do.
type Filter struct {
	// Parents keeps the folders that lead to each match, from the "/./" in its
	// pattern or else from the root. "**" then stands for any number of folders.
	Parents bool
	// Exclude has patterns as in .dockerignore, which start at each folder that
	// is copied. A file that is copied by itself is known by its name and its path.
	Exclude []string
}

// A sieve loads the part of a folder that a Filter lets through.
type sieve struct {
	view    *View
	exclude rules
	include rules // one rule, or none to take everything
	deepest int   // how many names a path that include matches can have; 0 is any number
}

func (v *View) newSieve() (sieve, error) {
	patterns := make([]string, len(v.filter.Exclude))
	for i, pattern := range v.filter.Exclude {
		patterns[i] = strings.TrimPrefix(pattern, "/")
	}
	exclude, err := newRules(patterns)
	if err != nil {
		return sieve{}, fmt.Errorf("bad pattern in --exclude: %w", err)
	}
	return sieve{view: v, exclude: exclude}, nil
}

// withParents returns the folder at which a pattern's kept path starts, loaded
// with the matches and the folders that lead to them.
func (s sieve) withParents(pattern string) ([]Match, error) {
	start, kept, hasPivot := strings.Cut(pattern, "/./")
	if !hasPivot {
		start, kept = "/", pattern
	}
	kept = path.Join("/", kept)[1:]
	if kept == "" {
		return s.match(start)
	}
	only, err := newRules([]string{escapeNegation(kept)})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	s.include = only
	if !strings.Contains(kept, "**") {
		s.deepest = strings.Count(kept, "/") + 1
	}
	if !hasWildcard(pattern) {
		if err := s.view.checkExists(start, kept); err != nil {
			return nil, err
		}
	}
	return s.match(start)
}

// escapeNegation keeps a file name that starts with "!" from being read as a rule's sign.
func escapeNegation(pattern string) string {
	if strings.HasPrefix(pattern, "!") {
		return `\` + pattern
	}
	return pattern
}

// checkExists follows no link after start, and neither does a copy that keeps parents.
func (v *View) checkExists(start, kept string) error {
	node, _, err := v.Resolve(start)
	if err != nil {
		return err
	}
	name := strings.TrimPrefix(path.Join(start, kept), "/")
	for part := range strings.SplitSeq(kept, "/") {
		if node.IsSymlink() {
			return fmt.Errorf("%s lies behind the link %s, which --parents does not follow: name its real path", name, node.Path)
		}
		if !node.IsDir() {
			return pathError("find", name, fs.ErrNotExist)
		}
		child, found, err := v.Child(&node, part)
		if err != nil {
			return err
		}
		if !found {
			return pathError("find", name, fs.ErrNotExist)
		}
		node = child
	}
	return nil
}

// load fills in a match, and reports whether anything of it is to be copied.
func (s sieve) load(node *Node, name string) (wanted bool, err error) {
	if node.IsDir() {
		err := s.loadBelow(node, position{included: len(s.include) == 0})
		return len(s.include) == 0 || len(node.Children) > 0, err
	}
	_, byName := s.exclude.decide(path.Base(name), 0)
	_, byPath := s.exclude.decide(strings.TrimPrefix(name, "/"), 0)
	return !byName && !byPath && len(s.include) == 0, nil
}

// A position is a path from the folder that is copied, and what the rules say of it.
type position struct {
	path               string
	depth              int
	lastRule           int32
	included, excluded bool
}

func (s sieve) step(parent position, name string) position {
	next := position{path: path.Join(parent.path, name), depth: parent.depth + 1, included: parent.included}
	next.lastRule, next.excluded = s.exclude.decide(next.path, parent.lastRule)
	if !next.included {
		_, next.included = s.include.decide(next.path, 0)
	}
	return next
}

// mayHoldMore reports whether anything below a folder could be wanted.
func (s sieve) mayHoldMore(at position) bool {
	if at.excluded && !s.exclude.mayRestore(at.path, at.lastRule) {
		return false
	}
	if at.included {
		return true
	}
	return (s.deepest == 0 || at.depth < s.deepest) && s.include[0].mayMatchBelow(at.path)
}

func (s sieve) loadBelow(dir *Node, at position) error {
	if at.included && len(s.exclude) == 0 {
		return s.view.Load(dir)
	}
	children, err := s.view.list(dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		next := s.step(at, path.Base(child.Path))
		if child.IsDir() && s.mayHoldMore(next) {
			if err := s.loadBelow(&child, next); err != nil {
				return err
			}
		}
		wanted := next.included && !next.excluded && !child.ignored
		if wanted || len(child.Children) > 0 {
			dir.Children = append(dir.Children, child)
		}
	}
	return nil
}
