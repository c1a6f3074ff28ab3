package layer

import (
	"strings"
	"sync"

	"github.com/moby/patternmatcher"
)

// rules are .dockerignore patterns. The last that matches a path or one of
// its parents decides.
type rules []rule

type rule struct {
	restores bool   // starts with "!"
	start    string // every match begins with this
	fragment string // and holds this, which spares most paths the matcher
	matches  func() func(name string) bool
}

const wildcards = `*?[\^`

func newRules(patterns []string) (rules, error) {
	all, err := patternmatcher.New(patterns)
	if err != nil {
		return nil, err
	}
	var parsed rules
	for _, pattern := range all.Patterns() {
		text := pattern.String()
		next := rule{restores: pattern.Exclusion(), start: text, fragment: longestLiteral(text),
			matches: sync.OnceValue(func() func(string) bool { return matcher(text) })}
		if i := strings.IndexAny(text, wildcards); i >= 0 {
			next.start = text[:i]
		}
		parsed = append(parsed, next)
	}
	return parsed, nil
}

func longestLiteral(pattern string) (longest string) {
	if i := strings.IndexAny(pattern, `[\^`); i >= 0 {
		pattern = pattern[:i]
	}
	for part := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return strings.ContainsRune("*?/", r) }) {
		if len(part) > len(longest) {
			longest = part
		}
	}
	return longest
}

// matcher tells whether one pattern matches a path or a parent. It may be shared by goroutines.
func matcher(pattern string) func(string) bool {
	// Behind "**" and "!", the pattern may itself start with any character.
	inverse, _ := patternmatcher.New([]string{"**", "!" + pattern})
	_, _ = inverse.MatchesOrParentMatches("name") // compiles on first use
	return func(name string) bool {
		unmatched, err := inverse.MatchesOrParentMatches(name)
		return err == nil && !unmatched
	}
}

// decide returns the position of the rule that decides on name, given the one
// that decided on its parent.
func (r rules) decide(name string, inherited int32) (decisive int32, ignored bool) {
	decisive = int32(len(r))
	for ; decisive > inherited; decisive-- {
		rule := &r[decisive-1]
		if strings.HasPrefix(name, rule.start) && strings.Contains(name, rule.fragment) && rule.matches()(name) {
			break
		}
	}
	return decisive, decisive > 0 && !r[decisive-1].restores
}

// mayRestore reports whether a later rule could restore something below dir.
func (r rules) mayRestore(dir string, decisive int32) bool {
	for _, rule := range r[decisive:] {
		if rule.restores && rule.mayMatchBelow(dir) {
			return true
		}
	}
	return false
}

func (r rule) mayMatchBelow(dir string) bool {
	return strings.HasPrefix(r.start, dir+"/") || strings.HasPrefix(dir+"/", r.start)
}
