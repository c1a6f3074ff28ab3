package state

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
)

// Within reports whether the clean, absolute path is dir or lies below it.
func Within(path, dir string) bool {
	return path == dir || dir == "/" || strings.HasPrefix(path, dir+"/")
}

// RealPath resolves the links in an absolute path whose last parts may not
// exist yet.
func RealPath(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) || path == "/" {
		return resolved, err
	}
	parent, err := RealPath(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}
