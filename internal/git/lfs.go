package git

import (
	"encoding/hex"
	"fmt"
	"path/filepath"
)

// LargestPointer is the most that Git LFS reads of a pointer.
const LargestPointer = 1024

// ParsePointer returns the name and size of the content that a pointer of Git
// LFS stands for. Any text that is not in the usual form gives nothing.
func ParsePointer(text string) (name string, size int64) {
	const form = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"
	_, _ = fmt.Sscanf(text, form, &name, &size)
	if sum, _ := hex.DecodeString(name); len(sum) != 32 || text != fmt.Sprintf(form, hex.EncodeToString(sum), size) {
		return "", 0
	}
	return name, size
}

// LargeFilePath is where Git LFS keeps the content of that name, from a Git directory.
func LargeFilePath(name string) string {
	return filepath.Join("lfs", "objects", name[:2], name[2:4], name)
}
