// Package state keeps Paddock's files: private to the user, replaced
// atomically, and guarded by locks that die with their process.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Modes of everything that Paddock keeps for itself.
const (
	DirMode  = 0o700
	FileMode = 0o600
)

// DabsDir returns ~/.dabs, which need not exist yet.
func DabsDir() (string, error) {
	home, err := os.UserHomeDir()
	if err != nil || !filepath.IsAbs(home) {
		return "", errors.New("cannot find the home directory: set HOME to an absolute path")
	}
	return filepath.Join(home, ".dabs"), nil
}

// DimDir returns the folder of dim's state, which need not exist yet.
func DimDir() (string, error) {
	if root := os.Getenv("DIM_STATE_ROOT"); root != "" {
		return filepath.Abs(root)
	}
	dabs, err := DabsDir()
	return filepath.Join(filepath.Dir(dabs), ".local", "state", "dim"), err
}

// WriteFile replaces path atomically. The new content survives a power cut
// once it returns.
func WriteFile(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, DirMode); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, data, FileMode, renameio.WithTempDir(dir)); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return SyncDir(dir)
}

// SyncDir makes the entries of dir survive a power cut.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// WriteJSON stores a record as WriteFile does.
func WriteJSON[T any](path string, record T) error {
	data, err := encode(record)
	if err != nil {
		return err
	}
	return WriteFile(path, data)
}

// WriteJSONUnsynced stores a record atomically without waiting for the disk.
// It suits records of things that a power cut ends anyway. The caller must be
// the only writer of path.
func WriteJSONUnsynced[T any](path string, record T) error {
	data, err := encode(record)
	if err != nil {
		return err
	}
	return WriteFileUnsynced(path, data)
}

// WriteFileUnsynced is WriteJSONUnsynced for bytes.
func WriteFileUnsynced(path string, data []byte) error {
	pending := path + ".new"
	if err := os.WriteFile(pending, data, FileMode); err != nil {
		_ = os.Remove(pending)
		return err
	}
	return os.Rename(pending, path)
}

func encode[T any](record T) ([]byte, error) {
	data, err := json.MarshalIndent(record, "", "  ")
	return append(data, '\n'), err
}

// ErrDamaged marks a record that exists but does not parse.
var ErrDamaged = errors.New("damaged record")

// ReadJSON loads a record. A missing one gives an fs.ErrNotExist, and one
// whose [Version] is too new an ErrNewer.
func ReadJSON[T any](path string) (T, error) {
	var record T
	data, err := os.ReadFile(path)
	if err != nil {
		return record, err
	}
	err = json.Unmarshal(data, &record)
	if errors.Is(err, ErrNewer) {
		var none T
		return none, fmt.Errorf("%s %w", path, err)
	}
	if err != nil {
		return record, fmt.Errorf("%w %s: %w", ErrDamaged, path, err)
	}
	return record, nil
}

// Remove deletes a file or folder, if it is there. It stays deleted through a
// power cut once Remove returns.
func Remove(path string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	if err := SyncDir(filepath.Dir(path)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
