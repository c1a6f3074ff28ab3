package state

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
)

// ResolveParents resolves the links that lead to a place, as they stand now. The
// last name is left alone, so a link that has replaced the place is not followed.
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

func ShortHash(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:6])
}
