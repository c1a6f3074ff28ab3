package change

import (
	"crypto/sha256"
	"fmt"
)

// Version is the same for two Sets that have the same last commit and read the same.
// The base may have moved between them, in other files.
func (s *Set) Version() string {
	digest := sha256.New()
	fmt.Fprintln(digest, s.Head)
	for _, file := range s.Files {
		fmt.Fprintln(digest, file.Fingerprint())
	}
	return fmt.Sprintf("%.16x", digest.Sum(nil))
}

// Fingerprint is the same for two Files with the same names, modes and contents.
func (f File) Fingerprint() string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q %v %v", f.OldPath, f.Path, f.former, f.result)))
}

// Label is a short name for what a Set shows: its last commit, and a mark of any files beyond that.
func (s *Set) Label() string {
	const digits = 12
	switch {
	case s.Head == "":
		return s.Version()[:digits]
	case s.Uncommitted != "":
		return s.Head[:digits] + "+" + s.Uncommitted[:6]
	}
	return s.Head[:digits]
}
