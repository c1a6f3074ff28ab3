// Package layout holds the source to the rules in docs/architecture.md. It reads
// every file, whichever system or tag it is built for.
package layout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"testing"
)

const (
	internal = "../../internal"
	manual   = "../../docs/architecture.md"
)

// sources returns the files under internal/ by their path there, without tests.
func sources(t *testing.T) map[string]*ast.File {
	files := map[string]*ast.File{}
	err := fs.WalkDir(os.DirFS(internal), ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") {
			files[name], err = parser.ParseFile(token.NewFileSet(), path.Join(internal, name), nil, parser.SkipObjectResolution)
		}
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("read %d files: %v", len(files), err)
	}
	return files
}

// ownImports returns the packages of Paddock that a file imports, by their path under internal/.
func ownImports(file *ast.File) []string {
	var imports []string
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		if name, isOurs := strings.CutPrefix(imported, "paddock/internal/"); isOurs {
			imports = append(imports, name)
		}
	}
	return imports
}

// layerOf returns the top folder of a file or package under internal/.
func layerOf(name string) string {
	layer, _, _ := strings.Cut(name, "/")
	return layer
}
