package gitrepo

import (
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/git"
)

func TestRefNamesAgreeWithGit(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		name := git.Heads + rapid.StringMatching(`(a|b|é|-|/|\.|\.lock|@|\{|[ ~^:?*[\\\t]){1,4}`).Draw(t, "name")
		if _, err := git.Plain("/").Run(ctx, "check-ref-format", name); IsRefName(name) != (err == nil) {
			t.Fatalf("%q: git says %v", name, err)
		}
	})
}

func TestRemotesLoseTheirCredentials(t *testing.T) {
	for address, want := range map[string]string{
		"https://token@example.invalid/r":        "https://example.invalid/r",
		"https://u:p@example.invalid/r?key=k":    "https://example.invalid/r",
		"ssh://git:p@example.invalid:22/r":       "ssh://git@example.invalid:22/r",
		"git@example.invalid:r.git":              "git@example.invalid:r.git",
		"https://u:p%zz@example.invalid/damaged": "",
	} {
		if got := withoutCredentials(address); got != want {
			t.Errorf("%s became %q", address, got)
		}
	}
	for _, address := range []string{"ext::sh -c x", "ext::sh -c [x]", "helper::https://u:p@example.invalid"} {
		if Harmless(git.Setting{Key: "remote.origin.url", Value: address}) {
			t.Errorf("%s counts as harmless", address)
		}
	}
}
