package gitrepo

import (
	"os"
	"path/filepath"

	"paddock/internal/sys/state"
)

// LargestFile bounds what is read whole from a Git directory.
const LargestFile = 1 << 30

// A Store is the state folder, ~/.dabs.
type Store struct{ Dir string }

// CacheDir holds the caches, and scratch repositories that need the state's filesystem.
func (s Store) CacheDir() string { return filepath.Join(s.Dir, "cache", "git") }

// CachePath names a file about path that can always be made again.
func (s Store) CachePath(path, kind string) string {
	return filepath.Join(s.CacheDir(), state.ShortHash(path)+"."+kind)
}

// WriteCache replaces a file that other commands may be replacing too.
func WriteCache(path string, data []byte) {
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if file, err := os.CreateTemp(filepath.Dir(path), "new"); err == nil {
		_, err = file.Write(data)
		if file.Close() != nil || err != nil || os.Rename(file.Name(), path) != nil {
			_ = os.Remove(file.Name())
		}
	}
}
