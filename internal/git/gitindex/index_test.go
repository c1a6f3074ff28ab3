package gitindex

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

func describeIndex(x Index) (text string) {
	for _, e := range x.Entries {
		text += fmt.Sprintf("%o %s %d\t%s\x00", e.Mode(), e.ID(), e.Stage(), e.Path)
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
		file, err := Read(path, 20)
		if err := errors.Join(writeErr, listErr, err); err != nil || describeIndex(file.Index) != string(want) {
			t.Fatalf("read %q, want %q: %v", describeIndex(file.Index), want, err)
		}
		for i, e := range file.Entries {
			file.Entries[i].SetSkipsWorktree(e.Stage() == 0 && i%2 == 0)
		}
		err = os.WriteFile(path, file.Encode(), 0o600)
		if got, listErr := g.Output(ctx, nil, "ls-files", "-z", "--stage"); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("git read %q, want %q: %v", got, want, listErr)
		}
		for range 20 {
			damaged := bytes.Clone(file.Data[:rapid.IntRange(1, len(file.Data)).Draw(t, "length")])
			damaged[rapid.IntRange(0, len(damaged)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
			if parsed, err := Parse(damaged, 20); err == nil {
				Compare(file.Index, parsed)
			}
		}
	})
}
