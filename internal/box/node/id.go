package node

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
)

const (
	longestName    = 64
	suffixDigits   = 8
	instanceDigits = 12
)

func isAlphanumeric(r rune) bool {
	return (r >= '0' && r <= '9') || (r >= 'a' && r <= 'z') || (r >= 'A' && r <= 'Z')
}

func fitsName(r rune) bool { return isAlphanumeric(r) || r == '.' || r == '_' || r == '-' }

// CheckName refuses a chosen name that could not be a folder and a Git branch.
func CheckName(name string) error {
	if name == "" || len(name) > longestName || !isAlphanumeric(rune(name[0])) ||
		strings.ContainsFunc(name, func(r rune) bool { return !fitsName(r) }) ||
		strings.Contains(name, "..") || strings.HasSuffix(name, ".") || strings.HasSuffix(name, ".lock") {
		return fmt.Errorf("%q cannot name a node: use up to %d letters, digits, dots, dashes and underscores, "+
			`starting with a letter or digit, without ".." and not ending in "." or ".lock"`, name, longestName)
	}
	return nil
}

// stem makes any text fit for the start of an id that is typed in a shell.
func stem(text string) string {
	const longestStem = 48
	fitting := strings.Map(func(r rune) rune {
		if fitsName(r) {
			return r
		}
		return '-'
	}, strings.ReplaceAll(text, "..", "-"))
	fitting = strings.TrimLeftFunc(fitting, func(r rune) bool { return !isAlphanumeric(r) })
	if fitting == "" {
		return "node"
	}
	return fitting[:min(len(fitting), longestStem)]
}

// NewID returns a fresh id that starts with the given word.
func NewID(word string) string { return fmt.Sprintf("%s-%08x", stem(word), rand.Uint32()) }

// NewInstance returns a fresh instance name for a box of an image.
func NewInstance(image string) string { return fmt.Sprintf("%s-%012x", stem(image), rand.Uint64()>>16) }

// ProjectID returns the one id of a directory.
func ProjectID(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	return stem(filepath.Base(dir)) + "-" + hex.EncodeToString(sum[:suffixDigits/2])
}

// isGenerated tells an id that we made from one that a person chose.
func isGenerated(id string) bool { return endsInHex(id, suffixDigits) }

// LooksLikeInstance reports whether a name could be one from NewInstance.
func LooksLikeInstance(name string) bool { return endsInHex(name, instanceDigits) }

func endsInHex(name string, digits int) bool {
	suffix := name[strings.LastIndex(name, "-")+1:]
	_, err := hex.DecodeString(suffix)
	return err == nil && len(suffix) == digits && suffix != name
}
