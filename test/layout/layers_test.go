package layout

import (
	"go/ast"
	"go/token"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers are the folders under internal/, highest first.
var layers = []string{"front", "dim", "task", "box", "change", "place", "driver", "guest", "image", "net", "git", "sys"}

func TestImportsPointDown(t *testing.T) {
	for name, file := range sources(t) {
		own := slices.Index(layers, layerOf(name))
		if own < 0 {
			t.Errorf("%s is in none of the layers %v", name, layers)
			continue
		}
		for _, imported := range ownImports(file) {
			if slices.Index(layers, layerOf(imported)) < own {
				t.Errorf("%s imports %s, which is in a higher layer", name, imported)
			}
		}
	}
}

func TestManualListsTheLayersInOrder(t *testing.T) {
	text, err := os.ReadFile(manual)
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z]+)/` \\|").FindAllStringSubmatch(string(text), -1) {
		listed = append(listed, row[1])
	}
	if !slices.Equal(listed, layers) {
		t.Errorf("%s lists the layers %v, want %v", manual, listed, layers)
	}
}

func isAboveDrivers(name string) bool {
	return slices.Index(layers, layerOf(name)) < slices.Index(layers, "driver")
}

// Adding a target must touch only driver/, so the layers above know the contract and the registry alone.
func TestNothingAboveImportsADriver(t *testing.T) {
	kinds := []string{"driver/native", "driver/engine", "driver/remote", "guest"}
	for name, file := range sources(t) {
		if !isAboveDrivers(name) {
			continue
		}
		for _, imported := range ownImports(file) {
			for _, kind := range kinds {
				if strings.HasPrefix(imported+"/", kind+"/") {
					t.Errorf("%s imports %s: ask the Target instead", name, imported)
				}
			}
		}
	}
}

func TestNothingAboveNamesADriver(t *testing.T) {
	kinds := []string{"native", "docker", "podman", "gvisor", "runsc", "sysbox", "apple", "ssh", "kubernetes"}
	type use struct{ file, word string }
	excused := map[use]string{
		{"dim/project/manifest.go", "ssh"}:   "is the scheme of a Git remote's URL",
		{"place/gitrepo/settings.go", "ssh"}: "is the scheme of a Git remote's URL",
	}
	for name, file := range sources(t) {
		if !isAboveDrivers(name) {
			continue
		}
		for node := range ast.Preorder(file) {
			literal, isLiteral := node.(*ast.BasicLit)
			if !isLiteral || literal.Kind != token.STRING {
				continue
			}
			if text, _ := strconv.Unquote(literal.Value); slices.Contains(kinds, text) && excused[use{name, text}] == "" {
				t.Errorf("%s names the driver %q: ask the Target instead", name, text)
			}
		}
	}
}

// Drivers move files and run processes. What Git does with those is the business of place/.
func TestDriversKnowNoGit(t *testing.T) {
	for name, file := range sources(t) {
		if layer := layerOf(name); layer != "driver" && layer != "guest" {
			continue
		}
		if slices.Contains(ownImports(file), "git") {
			t.Errorf("%s imports package git", name)
		}
	}
}
