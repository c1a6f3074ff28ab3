package filetree

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// FolderFingerprint is the fingerprint of every folder.
const FolderFingerprint = "folder"

// Fingerprint is a text that changes when a file does. Copies and landings store
// it, so its form must stay.
func Fingerprint(stat *unix.Stat_t) string {
	if IsDir(stat) {
		return FolderFingerprint
	}
	return fmt.Sprintf("%x.%x.%x", stat.Ino, stat.Size, stat.Ctim.Nano())
}

// FingerprintAt is the fingerprint of a path below root, or empty if nothing is there.
func FingerprintAt(root *Dir, path string) string {
	if stat := StatAt(root, path); stat.Mode != 0 {
		return Fingerprint(&stat)
	}
	return ""
}

// IsFileFingerprint reports whether a fingerprint is that of a file or a link.
func IsFileFingerprint(fingerprint string) bool {
	return fingerprint != "" && fingerprint != FolderFingerprint
}
