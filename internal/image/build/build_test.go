package build

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"paddock/internal/image/layer"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

// Whatever is edited, and however soon, the index never changes the digest.
func TestTheIndexNeverHidesAChange(t *testing.T) {
	_ = flag.Set("rapid.checks", "25")
	defer flag.Set("rapid.checks", "100") //nolint:errcheck // the flag exists
	name := rapid.SampledFrom([]string{"a", "b", "d/a", "d/e", "d/e/a", "hidden/keep", "hidden/x/keep", "link"})
	rapid.Check(t, func(t *rapid.T) {
		top, _ := os.MkdirTemp("", "digest")
		defer os.RemoveAll(top)
		dir := filepath.Join(top, "context")
		_ = os.MkdirAll(dir+"/hidden/x", 0o755)
		folder := layer.Source{Dirs: []string{dir}, Ignore: []string{"hidden", "!**/keep"}}
		patterns := rapid.SampledFrom([][]string{{"."}, {"d*"}, {"*/a", "l*"}}).Draw(t, "patterns")
		for range 8 {
			path, other := filepath.Join(dir, name.Draw(t, "path")), name.Draw(t, "other")
			_ = os.MkdirAll(filepath.Dir(path), 0o755)
			switch rapid.IntRange(0, 5).Draw(t, "edit") {
			case 0, 1:
				_ = os.WriteFile(path, []byte(other[:1]), 0o644)
				_ = os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0))
			case 2:
				_ = os.RemoveAll(path)
			case 3:
				_ = os.Rename(filepath.Join(dir, other), path)
			case 4:
				_ = os.Chmod(path, 0o700)
			case 5:
				_ = os.Symlink(other, path)
			}
			if rapid.Bool().Draw(t, "let it settle") {
				time.Sleep(25 * time.Millisecond)
			}
			_ = os.RemoveAll(top + "/fresh")
			want, wantErr := digestOf(t.Context(), folder, patterns, top+"/fresh/index")
			if got, err := digestOf(t.Context(), folder, patterns, top+"/index"); got != want || (err == nil) != (wantErr == nil) {
				t.Fatalf("got %s, %v; want %s, %v", got, err, want, wantErr)
			}
		}
	})
}

func TestDamagedSumsKnowNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sums")
	saved := knownSums{{1}: {2}, {3}: {4}}
	saved.save(path)
	if x := readSums(path); !maps.Equal(x, saved) {
		t.Fatalf("read back %v", x)
	}
	whole, _ := os.ReadFile(path)
	for size := range whole {
		_ = os.WriteFile(path, whole[:size], 0o600)
		if x := readSums(path); len(x) > 0 {
			t.Fatalf("%d of %d bytes read as %v", size, len(whole), x)
		}
	}
}

func TestAnyDockerfileParsesOrNamesItself(t *testing.T) {
	word := rapid.SampledFrom([]string{"FROM a\n", "RUN ", "COPY ", "ONBUILD ", "ENV ", "ARG ", "--mount=", "--from=", "<<E\n", "E\n",
		"a ", "=", "[", `"`, "]", "\\\n", "\n", "${", "# syntax=x\n", "# escape=`\n"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(word).Draw(t, "words"), "")
		file, err := parseDockerfile("Name", []byte(text))
		if (err == nil && len(file.stages) == 0) || (err != nil && !strings.HasPrefix(err.Error(), "Name:")) {
			t.Fatalf("%q gave %v", text, err)
		}
	})
}
