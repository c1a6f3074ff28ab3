package filetree

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Exists reports whether anything is at path, even a link that leads nowhere.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// ReadRegular reads a plain file of at most limit bytes, following links. It
// suits a path that a box may have chosen, or put a pipe at.
func ReadRegular(path string, limit int64) ([]byte, error) {
	// Merely opening a device can have an effect.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadOpen(file, limit)
}

// ReadOpen is ReadRegular for a file that is open.
func ReadOpen(file *os.File, limit int64) ([]byte, error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", file.Name())
	case info.Size() > limit:
		return nil, fmt.Errorf("%s is larger than the limit of %d KiB", file.Name(), limit>>10)
	}
	content := make([]byte, info.Size())
	if _, err := io.ReadFull(file, content); err != nil {
		return nil, fmt.Errorf("read %s: %w", file.Name(), err)
	}
	return content, nil
}

// IsRealDir reports whether path is a folder, and not a link to one.
func IsRealDir(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// ReadText returns a small trusted file's text, or nothing.
func ReadText(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimRight(string(data), "\r\n")
}
