package dircopy

import (
	"slices"
	"testing"
)

func TestExcludePatterns(t *testing.T) {
	excluded, err := Excluder([]string{".env", "*.pem", "/top", "config/keys/", "docs/**/*.pdf"})
	if err != nil {
		t.Fatal(err)
	}
	out := []string{".env", "a/.env", "a/b/c.pem", "top", "config/keys", "config/keys/k", "docs/a.pdf", "docs/a/b/c.pdf"}
	for _, path := range append([]string{".envrc", "a.env", "a/top", "a/config/keys", "pem", "a.pdf"}, out...) {
		if excluded(path) != slices.Contains(out, path) {
			t.Errorf("%s: excluded is %t", path, excluded(path))
		}
	}
	for _, pattern := range []string{"", "[a", "!keep", "../up"} {
		if _, err := Excluder([]string{pattern}); err == nil {
			t.Errorf("%q was accepted", pattern)
		}
	}
}
