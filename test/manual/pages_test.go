// Package manual holds the Markdown pages to the product: it runs their
// examples, and checks their commands, YAML and links.
package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"paddock/test/harness"
)

// repository is the top of the checkout, seen from this package.
const repository = "../.."

func TestMain(m *testing.M) { harness.Main(m, "dabs", "dim", "paddock-helper") }

// A page is what can be checked of a Markdown file.
type page struct {
	blocks                []block
	spans, links, anchors []string
}

// A block is fenced code.
type block struct{ where, language, text string }

// script returns a block's shell commands, if it has any.
func (b block) script() string {
	if b.language == "sh" || strings.HasPrefix(b.where, "docs/commands.md") {
		return b.text
	}
	var typed strings.Builder
	for line := range strings.Lines(b.text) {
		if command, ok := strings.CutPrefix(line, "$ "); ok && b.language == "console" {
			typed.WriteString(command)
		}
	}
	return typed.String()
}

// readPages returns every page, by its path in the repository.
func readPages(t *testing.T) map[string]page {
	pages := map[string]page{}
	err := fs.WalkDir(os.DirFS(repository), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case path == ".git" || path == "dist" || entry.IsDir() && entry.Name() == "testdata":
			if entry.IsDir() {
				return fs.SkipDir
			}
		case strings.HasSuffix(path, ".md"):
			pages[path] = parsePage(path, read(t, filepath.Join(repository, path)))
		}
		return err
	})
	if err != nil || len(pages["README.md"].blocks) == 0 {
		t.Fatalf("cannot read the pages: %v", err)
	}
	return pages
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func parsePage(path, markdown string) (p page) {
	source := []byte(markdown)
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.FencedCodeBlock:
			line := strings.Count(markdown[:n.Lines().At(0).Start], "\n")
			p.blocks = append(p.blocks, block{fmt.Sprint(path, ":", line), string(n.Language(source)), string(n.Lines().Value(source))})
		case *ast.CodeSpan:
			p.spans = append(p.spans, textOf(n, source))
		case *ast.Link:
			p.links = append(p.links, string(n.Destination))
		case *ast.Image:
			p.links = append(p.links, string(n.Destination))
		case *ast.Heading:
			p.anchors = append(p.anchors, anchorOf(textOf(n, source), p.anchors))
		}
		return ast.WalkContinue, nil
	})
	return p
}

func textOf(n ast.Node, source []byte) (all string) {
	if leaf, ok := n.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		all += textOf(child, source)
	}
	return all
}

// anchorOf names a heading as GitHub does.
func anchorOf(heading string, taken []string) string {
	plain := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
	anchor := plain
	for n := 1; slices.Contains(taken, anchor); n++ {
		anchor = fmt.Sprint(plain, "-", n)
	}
	return anchor
}
