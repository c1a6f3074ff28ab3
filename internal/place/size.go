package place

import (
	"bytes"

	"paddock/internal/sys/filetree"
)

// A Size says how large a place's work is, committed or not. It is for listings, and may come from a cache.
type Size struct {
	Files   int `json:"files"`
	Added   int `json:"added"` // lines
	Removed int `json:"removed"`
}

// AddFile counts a file that Git does not compare for us. before is nil for a new one.
// A line that only moved does not count. Neither do those of a binary or large
// file, or of any after the first thousand, which keeps a listing quick.
func (s *Size) AddFile(before, after *filetree.Dir, path string) {
	const mostFiles = 1000
	s.Files++
	if s.Files > mostFiles {
		return
	}
	gained := map[string]int{}
	for line := range bytes.Lines(textAt(after, path)) {
		gained[string(line)]++
	}
	for line := range bytes.Lines(textAt(before, path)) {
		gained[string(line)]--
	}
	for _, count := range gained {
		s.Added += max(count, 0)
		s.Removed += max(-count, 0)
	}
}

func textAt(dir *filetree.Dir, path string) []byte {
	const largest = 1 << 20
	if dir == nil {
		return nil
	}
	content, _, err := dir.ReadFile(path, largest)
	if err != nil || bytes.IndexByte(content, 0) >= 0 {
		return nil
	}
	return content
}
