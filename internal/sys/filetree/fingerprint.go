package filetree

import (
	"fmt"

	"golang.org/x/sys/unix"
)

const FolderFingerprint = "folder"

// Fingerprint changes when a file does.
func Fingerprint(stat *unix.Stat_t) string {
	if IsDir(stat) {
		return FolderFingerprint
	}
	return fmt.Sprintf("%x.%x.%x", stat.Ino, stat.Size, stat.Ctim.Nano())
}

// FingerprintAt is the mark of a path in a tree, or empty.
func FingerprintAt(root *Dir, path string) string {
	if stat := StatAt(root, path); stat.Mode != 0 {
		return Fingerprint(&stat)
	}
	return ""
}

func IsFileFingerprint(mark string) bool { return mark != "" && mark != FolderFingerprint }
