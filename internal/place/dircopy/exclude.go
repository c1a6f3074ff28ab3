package dircopy

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/moby/patternmatcher"
)

// Excluder compiles patterns in the manner of .gitignore, without its
// exceptions: one with no slash inside matches a name at any depth.
func Excluder(patterns []string) (func(path string) bool, error) {
	if len(patterns) == 0 {
		return func(string) bool { return false }, nil
	}
	var anchored []string
	for _, pattern := range patterns {
		trimmed := strings.TrimSuffix(strings.TrimSpace(pattern), "/")
		if _, err := filepath.Match(trimmed, ""); err != nil || strings.HasPrefix(trimmed, "!") || !filepath.IsLocal(strings.TrimPrefix(trimmed, "/")) {
			return nil, fmt.Errorf(`exclude has the pattern %q: write a name or a path inside the copy, such as .env, "*.pem" or config/keys`, pattern)
		} else if !strings.Contains(trimmed, "/") {
			trimmed = "**/" + trimmed
		}
		anchored = append(anchored, strings.TrimPrefix(trimmed, "/"))
	}
	matcher, err := patternmatcher.New(anchored)
	if err != nil {
		return nil, fmt.Errorf("exclude: %w", err)
	}
	// The matcher compiles its patterns as it goes.
	var mutex sync.Mutex
	return func(path string) bool {
		mutex.Lock()
		defer mutex.Unlock()
		matches, err := matcher.MatchesOrParentMatches(path)
		return matches || err != nil
	}, nil
}
