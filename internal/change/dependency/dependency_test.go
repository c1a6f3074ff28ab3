package dependency

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var samples = []struct {
	file, before, after string
	want                []Package
}{
	{"go.mod", "module m\nrequire a.example/x v1.0.0\n", "module m\nrequire (\n\ta.example/x v1.1.0 // indirect\n\tb.example/y v0.1.0\n)\nreplace c.example/z => ../z\n",
		[]Package{{"a.example/x", "v1.0.0", "v1.1.0"}, {"b.example/y", "", "v0.1.0"}, {"c.example/z", "", "=> ../z"}}},
	{"web/package.json", `{"version":"1","dependencies":{"left":"^1.0.0","gone":"2"}}`, `{"version":"2","devDependencies":{"left":"^1.0.0","new":">=3"}}`,
		[]Package{{"gone", "2", ""}, {"new", "", ">=3"}}},
	{"package-lock.json", `{"packages":{"":{},"node_modules/a/node_modules/@s/b":{"version":"1.0.0","resolved":"https://registry.npmjs.org/@s/b/-/b-1.0.0.tgz"}}}`,
		`{"packages":{"node_modules/@s/b":{"version":"1.0.0","resolved":"https://other.example/b.tgz"}}}`,
		[]Package{{"@s/b", "1.0.0", "1.0.0 from https://other.example/b.tgz"}}},
	{"Cargo.toml", "[dependencies]\nserde = \"1\"\n", "[dependencies]\nserde = { version = \"1\", git = \"https://g.example\" }\n[target.'cfg(unix)'.dev-dependencies]\nlibc = \"0.2\"\n",
		[]Package{{"libc", "", "0.2"}, {"serde", "1", "git = https://g.example; version = 1"}}},
	{"uv.lock", "", "[[package]]\nname = \"idna\"\nversion = \"3.7\"\nsource = { registry = \"https://pypi.org/simple\" }\n", []Package{{"idna", "", "3.7"}}},
	{"pyproject.toml", "[project]\ndependencies = [\"Flask>=2\"]\n", "[project]\ndependencies = [\"flask>=3\"]\n[dependency-groups]\ndev = [\"pytest\", {include-group = \"x\"}]\n",
		[]Package{{"flask", ">=2", ">=3"}, {"pytest", "", "any"}}},
	{"requirements-dev.txt", "# tools\nruff==0.1 \\\n  --hash=sha256:aa\n", "--index-url https://i.example\nruff==0.1 # lint\n", []Package{{"--index-url", "", "https://i.example"}}},
}

func TestFormatsHoweverTheyAreSaved(t *testing.T) {
	for _, sample := range samples {
		read, _ := readerOf(sample.file)
		for _, after := range []string{sample.after, "\ufeff" + strings.ReplaceAll(sample.after, "\n", "\r\n")} {
			if got, err := compare(read, []byte(sample.before), []byte(after)); err != nil || !slices.Equal(got, sample.want) {
				t.Errorf("%s: got %q, %v", sample.file, got, err)
			}
		}
	}
}

func TestADamagedFileDoesNotDifferFromItself(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sample := rapid.SampledFrom(samples).Draw(t, "sample")
		cut := rapid.IntRange(0, len(sample.after)).Draw(t, "cut")
		damaged := []byte(sample.after[:cut] + rapid.String().Draw(t, "noise") + sample.after[cut:])
		read, _ := readerOf(sample.file)
		if got, _ := compare(read, damaged, damaged); len(got) > 0 {
			t.Fatalf("got %q", got)
		}
	})
}
