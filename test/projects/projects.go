// Package projects has small projects for real package managers, and a registry of their
// dependencies. Its tests, and the bench, start tasks on them.
package projects

import (
	"embed"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
)

// The samples have no lock files, which would name the registry. Real tools make them.
//
//go:embed samples
var samples embed.FS

var published = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// Write unpacks a sample into dir, with the registry's address in place of @REGISTRY@.
// The sample "home" sets a user's package managers to the registry, with a login.
func (r *Registry) Write(sample, dir string) error {
	content, err := samples.ReadFile("samples/" + sample + ".txtar")
	if err != nil {
		return err
	}
	text := strings.NewReplacer("@REGISTRY@", r.Listener.Addr().String(), "@LOGIN@", Login).Replace(string(content))
	for _, file := range txtar.Parse([]byte(text)).Files {
		path := filepath.Join(dir, file.Name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, file.Data, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// Port is the one that a recipe must open.
func (r *Registry) Port() string { return r.URL[strings.LastIndex(r.URL, ":")+1:] }
