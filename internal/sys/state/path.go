package state

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// Within reports whether the clean, absolute path is dir or lies below it.
func Within(path, dir string) bool {
	return path == dir || dir == "/" || strings.HasPrefix(path, dir+"/")
}

// WithinAny reports whether path is Within one of dirs.
func WithinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(path, dir) })
}

// PathFrom returns the clean, absolute form of a path that was given in dir.
func PathFrom(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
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

// ResolveParents resolves the links that lead to a path, as they stand now. The
// last name is left alone, so a link that has replaced a folder is not followed.
func ResolveParents(path string) string {
	if path == "" {
		return ""
	}
	return filepath.Join(RealPathOrSame(filepath.Dir(path)), filepath.Base(path))
}

// RealPathOrSame returns a path free of links, or as it is if they cannot be read.
func RealPathOrSame(path string) string {
	if path == "" {
		return ""
	}
	resolved, err := RealPath(path)
	if err != nil {
		return path
	}
	return resolved
}

// ShortHash turns any text, such as a path, into a short name for a file.
func ShortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}
