package authority

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// RemoveFrom takes our additions out of the stores that a step of a build has
// changed or copied, so that the image does not trust what its builder's
// machine does. Stores are known by their names, and no process may be using dir.
func RemoveFrom(dir string) error {
	names := []string{"cacerts", filepath.Base(BundlePath)}
	for _, bundle := range Bundles() {
		names = append(names, filepath.Base(bundle))
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && slices.Contains(names, entry.Name()) {
			err = removeFromFile(path)
		}
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENAMETOOLONG) {
			return nil // no store of the system is another user's in the image, or lies that deep
		}
		return err
	})
}

func removeFromFile(path string) error {
	old := ReadStore(path)
	content := keystoreWith(withoutOurPart(old), nil, true)
	if bytes.Equal(content, old) {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// Some systems keep their stores read-only.
	if err := os.Chmod(path, info.Mode()|0o200); err != nil {
		return err
	}
	if err := os.WriteFile(path, content, 0); err != nil {
		return err
	}
	if err := os.Chmod(path, info.Mode()); err != nil {
		return err
	}
	return os.Chtimes(path, info.ModTime(), info.ModTime())
}
