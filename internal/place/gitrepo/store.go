package gitrepo

import (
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
