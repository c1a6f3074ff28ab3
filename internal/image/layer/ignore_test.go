package layer

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/moby/patternmatcher"
	"pgregory.net/rapid"
)

// The shortcuts around the matcher must not change which files are left out.
func TestIgnoreAgreesWithDockersMatcher(t *testing.T) {
	var files []string
	for _, dir := range []string{"", "a/", "ab/", "a/ab/", "a/ab/a/", "ab/a/"} {
		files = append(files, dir+"b.go", dir+"c.md", dir+"ba")
	}
	dir := t.TempDir()
	for _, file := range files {
		must(t, os.MkdirAll(path.Join(dir, path.Dir(file)), 0o755))
		must(t, os.WriteFile(path.Join(dir, file), nil, 0o644))
	}
	part := rapid.SampledFrom([]string{"a", "ab", "*", "**", "*.go", "a*", "?a", "[a-b]*", "c.md", "**.md", "[^a]*", `c\.md`})
	pattern := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "", "!"}).Draw(t, "sign") + path.Join(rapid.SliceOfN(part, 1, 3).Draw(t, "parts")...)
	})
	rapid.Check(t, func(t *rapid.T) {
		patterns := rapid.SliceOfN(pattern, 0, 4).Draw(t, "patterns")
		got := listing(t, []string{dir}, patterns)
		for _, file := range files {
			ignored, err := patternmatcher.MatchesOrParentMatches(file, patterns)
			must(t, err)
			if ignored == slices.Contains(got, file+"=") {
				t.Fatalf("%s: ignored should be %v; got %s", file, ignored, strings.Join(got, " "))
			}
		}
	})
}
