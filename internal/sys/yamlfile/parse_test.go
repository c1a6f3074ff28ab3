package yamlfile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

// outline prints a tree with the line of each scalar.
func outline(n *Node) string {
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, outline(item))
	}
	for _, entry := range n.Entries {
		parts = append(parts, entry.Key.Value+":"+outline(entry.Value))
	}
	if n.Kind == Scalar {
		return fmt.Sprintf("%q@%d", n.Value, n.Line)
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "# note\nbase: &b {v: 1.10, w: é}\nuse:\n  <<: *b\n  w: [off, 0x1F, 1e3]\n  text: |\n    one\n    two\n"
	const want = `(base:(v:"1.10"@2 w:"é"@2) use:(w:("off"@5 "0x1F"@5 "1e3"@5) text:"one\ntwo\n"@6 v:"1.10"@2))`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\uFEFF" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16,
		"markers": strings.Replace(clean, "# note", "---", 1) + "...\n",
	} {
		if root, err := Parse("f", []byte(text), AllowAliases); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := outline(root); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for text, want := range map[string]string{
		"a: 1\nb: [1, 2\nc: 3\n":          "not valid YAML",
		"a:\n\tb: 1\n":                    "line 2 is indented with a tab",
		"a:\u00a01\nb: 2\n":               "line 1 has a no-break space",
		strings.Repeat("a:\n", MaxKeys+1): "keys",
		"a: 1\nb: 2\na: 3\n":              `f:3: the key "a" is already set on line 1`,
		"a: 1\nb: caf\xe9\n":              "f:2: this is not UTF-8",
		"a: *.org\n":                      "f:1: *.org names no earlier anchor",
		"a: &a [*a]\n":                    "names no earlier anchor",
		"a: 1\n---\nb: 2\n":               "f:3: a second document",
		"~: 1\n":                          "f:1: a key must be a name",
		bomb:                              "aliases expand",
		strings.Repeat("[", 100_000):      "nested deeper",
		strings.Repeat("- ", 100_000):     "nested deeper",
		strings.Repeat("#", MaxBytes+1):   "larger than the limit",
	} {
		if _, err := Parse("f", []byte(text), AllowAliases); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}

func TestQuotedTextSurvives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[ -~\né世]{0,20}`).Draw(t, "text")
		quoted, _ := json.Marshal(text)
		root, err := Parse("f", fmt.Appendf(nil, "k: %s\n", quoted), AllowAliases)
		if err != nil || root.Entries[0].Value.Value != text {
			t.Fatalf("%s read as %+v: %v", quoted, root, err)
		}
	})
}

func TestAnyTextGivesATreeOrAnError(t *testing.T) {
	pieces := []string{"a", ": ", ":", "\n", "  ", "- ", "[", "]", "{", "}", ",", "&x ", "*x", "<<", "!t ", "!!str ", "? ", "|", ">", "'", `"`, "#", "---\n", "%", "~", "\t"}
	rapid.Check(t, func(t *rapid.T) {
		for _, words := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 10), 50, 50).Draw(t, "files") {
			text := strings.Join(words, "")
			if root, err := Parse("f", []byte(text), AllowAliases); (root == nil) == (err == nil) || (err != nil && !strings.HasPrefix(err.Error(), "f:")) {
				t.Fatalf("%q gave %v and %v", text, root, err)
			}
		}
	})
}
