package checkout

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/git"
)

func scratchRepository(t *testing.T) git.Repo {
	g := git.Plain(t.TempDir())
	if _, err := g.Run(t.Context(), "init", "--quiet"); err != nil {
		t.Fatal(err)
	}
	return g
}

func describeIndex(x index) (text string) {
	for _, e := range x.entries {
		text += fmt.Sprintf("%o %s %d\t%s\x00", e.mode(), e.id(), e.stage(), e.path)
	}
	return text
}

// We read what git writes, git reads what we write, and no damage makes us panic.
func TestIndexAgreesWithGit(t *testing.T) {
	g, ctx := scratchRepository(t), t.Context()
	path := filepath.Join(g.Dir, ".git", "index")
	entry := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf("%s %040x %d\t%s\x00", rapid.SampledFrom([]string{"100644", "100755", "120000", "160000"}).Draw(t, "mode"),
			rapid.Uint64Min(1).Draw(t, "id"), rapid.IntRange(0, 3).Draw(t, "stage"),
			rapid.StringMatching(`([abé \n]{1,3}/){0,3}(x{150})?[a-c]{1,9}`).Draw(t, "path"))
	})
	rapid.Check(t, func(t *rapid.T) {
		_ = os.Remove(path)
		input := strings.Join(rapid.SliceOfN(entry, 1, 20).Draw(t, "entries"), "")
		_, writeErr := g.Output(ctx, strings.NewReader(input), "update-index", "--index-version", rapid.SampledFrom([]string{"2", "3", "4"}).Draw(t, "version"), "-z", "--index-info")
		want, listErr := g.Output(ctx, nil, "ls-files", "-z", "--stage")
		file, err := readIndex(path, 20)
		if err := errors.Join(writeErr, listErr, err); err != nil || describeIndex(file.index) != string(want) {
			t.Fatalf("read %q, want %q: %v", describeIndex(file.index), want, err)
		}
		err = os.WriteFile(path, (&private{ledger: ledger{Only: "a"}}).viewOf(file), 0o600)
		if got, listErr := g.Output(ctx, nil, "ls-files", "-z", "--stage"); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("git read %q, want %q: %v", got, want, listErr)
		}
		for range 20 {
			damaged := bytes.Clone(file.data[:rapid.IntRange(1, len(file.data)).Draw(t, "length")])
			damaged[rapid.IntRange(0, len(damaged)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
			if parsed, err := parseIndex(damaged, 20); err == nil {
				restagings(file.index, parsed)
			}
		}
	})
}

func TestRefNamesAgreeWithGit(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		name := heads + rapid.StringMatching(`(a|b|é|-|/|\.|\.lock|@|\{|[ ~^:?*[\\\t]){1,4}`).Draw(t, "name")
		if _, err := git.Plain("/").Run(ctx, "check-ref-format", name); isRefName(name) != (err == nil) {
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
		if harmless(setting{Key: "remote.origin.url", Value: address}) {
			t.Errorf("%s counts as harmless", address)
		}
	}
}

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
