package state

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
)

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
