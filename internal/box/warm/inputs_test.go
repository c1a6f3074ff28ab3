package warm

import (
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func selected(patterns []string, paths ...string) []string {
	var files []File
	for _, name := range paths {
		files = append(files, File{Path: name})
	}
	return Paths(Select(files, patterns, nil))
}

func TestPatterns(t *testing.T) {
	files := []string{"Makefile", "a.lock", "scripts/deep/run", "scripts/setup", "web/Makefile", "web/scripts/x"}
	for pattern, want := range map[string]string{
		"Makefile":      "Makefile web/Makefile",
		"/Makefile":     "Makefile",
		"*.lock":        "a.lock",
		"scripts/":      "scripts/deep/run scripts/setup web/scripts/x",
		"scripts/setup": "scripts/setup",
		"scripts/**/r*": "scripts/deep/run",
		".":             strings.Join(files, " "),
		"missing":       "",
	} {
		if got := strings.Join(selected([]string{pattern}, files...), " "); got != want {
			t.Errorf("%s matches %q, want %q", pattern, got, want)
		}
	}
}

// Patterns that are written in a folder match there what they would match at the top, and nothing outside.
func TestPatternsBelowAFolder(t *testing.T) {
	names := rapid.SampledFrom([]string{"a", "b", "a.lock", "[a]"})
	parts := rapid.SampledFrom([]string{"a", "b", "*", "*.lock", "**"})
	rapid.Check(t, func(t *rapid.T) {
		dir := names.Draw(t, "dir")
		file := strings.Join(rapid.SliceOfN(names, 1, 3).Draw(t, "file"), "/")
		patterns := []string{strings.Join(rapid.SliceOfN(parts, 1, 3).Draw(t, "pattern"), "/")}
		var want []string
		if len(selected(patterns, file)) > 0 {
			want = []string{path.Join(dir, file)}
		}
		if got := selected(Below(dir, patterns), path.Join(dir, file), path.Join("other", file)); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
