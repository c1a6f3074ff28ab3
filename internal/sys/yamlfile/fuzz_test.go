package yamlfile

import (
	"strings"
	"testing"
)

func FuzzYAML(f *testing.F) {
	f.Add("x: &a {b: [1, 'c']}\ny:\n  <<: *a\n  d: |\n    e\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse("f.yaml", []byte(text), AllowAliases); err != nil && !strings.HasPrefix(err.Error(), "f.yaml") {
			t.Fatalf("the error for %q names no file: %v", text, err)
		}
	})
}
