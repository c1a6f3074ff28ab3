package recipe

import (
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"paddock/internal/sys/state"
	"paddock/internal/sys/yamlfile"
)

func writtenPath() *rapid.Generator[string] {
	pieces := []string{"/", "/", "..", ".", "a", "$NODE_TMP", "${PARENT_HELD}", "$NODE_ID", "${", "}", "$"}
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 7), func(parts []string) string { return strings.Join(parts, "") })
}

func TestHostPathsStayWhereTheySay(t *testing.T) {
	base, _ := filepath.EvalSymlinks(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		written := writtenPath().Draw(t, "path")
		switch got, err := ExpandHostPath(written, base); {
		case err != nil:
		case got.Space != "" && !filepath.IsLocal(got.Path):
			t.Fatalf("%s left its space for %s", written, got.Path)
		case got.Space == "" && written[0] != '/' && !state.Within(got.Path, base):
			t.Fatalf("%s left %s for %s", written, base, got.Path)
		}
	})
}

func TestBoxPathsAreCleanAndAbsolute(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written := writtenPath().Draw(t, "path")
		got, err := ExpandBoxPath(written, "id")
		if InBoxHome(got) {
			got = "/home" + got[1:]
		}
		if err == nil && (got != filepath.Clean("/"+got) || strings.Contains(written+"/", "/../") || strings.Contains(got, "NODE")) {
			t.Fatalf("%s became %s", written, got)
		}
	})
}

func TestBadRecipesNameTheirLine(t *testing.T) {
	for body, want := range map[string]string{
		"{imag: shell}":                           `unknown key "imag"`,
		"[shell]":                                 "must be a mapping",
		"{image: {context: .}}":                   "dockerfile",
		"{command: [a: b]}":                       "put it in quotes",
		"{env: [A=1]}":                            "write NAME: value",
		`{env: {A: "x\ny"}}`:                      "control character",
		"{keep: perhaps}":                         "true or false",
		"{user: 'a b'}":                           "a name or a number",
		"{egress: some}":                          "egress",
		"{sources: {mount: .}}":                   "must be a list",
		"{sockets: [{socket: /a, path: /b}]}":     "no image",
		"{image: shell, sockets: [{socket: /a}]}": "needs both",
		"{image: shell, sockets: [{socket: a, path: /b:c}]}":        "colon",
		"{sources: [{mount: a, path: /x}, {mount: b, path: /x/.}]}": "already used",
	} {
		root, err := yamlfile.Parse("f", []byte("recipes:\n  good: {}\n  bad: "+body), yamlfile.AllowAliases)
		if err == nil {
			_, err = Parse(root)
		}
		if err == nil || !strings.HasPrefix(err.Error(), "f:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q on line 3", body, err, want)
		}
	}
}
