package web

import (
	"embed"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
)

// The files in static/ are sent as one style sheet and one script. A request
// for each of them would take the browser longer than the change takes Git.
//
//go:embed static
var static embed.FS

const firstModule = "static/main.js"

func serveStyle(w http.ResponseWriter, _ *http.Request) {
	sendStatic(w, "text/css", "static/*.css", func(text string) string { return text })
}

func serveScript(w http.ResponseWriter, _ *http.Request) {
	sendStatic(w, "text/javascript", "static/*.js", scoped)
}

func sendStatic(w http.ResponseWriter, kind, pattern string, wrap func(string) string) {
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	// The secret in the address is new with each run, so a copy cannot go stale.
	w.Header().Set("Cache-Control", "private, max-age=86400, immutable")
	names, _ := fs.Glob(static, pattern) // they are in the program, so nothing here can fail
	// The first module to run goes last, where all the others are defined.
	if i := slices.Index(names, firstModule); i >= 0 {
		names = append(slices.Delete(names, i, i+1), firstModule)
	}
	var joined strings.Builder
	for _, name := range names {
		content, _ := static.ReadFile(name)
		fmt.Fprintf(&joined, "/* %s */\n%s\n", name, wrap(string(content)))
	}
	_, _ = io.WriteString(w, joined.String())
}

// scoped turns a module into a block that declares its exports around it, and so needs no imports.
// For that, an import takes one line and renames nothing, no two modules export the same name,
// and only main.js uses an import while it loads.
func scoped(module string) string {
	var body strings.Builder
	var exports []string
	for line := range strings.Lines(module) {
		if strings.HasPrefix(line, "import ") {
			continue
		}
		line, isExported := strings.CutPrefix(line, "export ")
		if isExported {
			// The name follows const, class or function.
			words := strings.FieldsFunc(strings.TrimPrefix(line, "async "), func(r rune) bool { return r == ' ' || r == '(' })
			exports = append(exports, words[1])
		}
		body.WriteString(line)
	}
	return fmt.Sprintf("const { %[1]s } = (() => {\n%[2]sreturn { %[1]s };\n})();", strings.Join(exports, ", "), &body)
}
