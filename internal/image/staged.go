package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"paddock/internal/sys/textfile"
)

const stagedDir = "images"

// ReadStaged reads images/NAME under dabsDir: a root filesystem in rootfs that
// someone put there, and optionally image.json.
func ReadStaged(dabsDir, name string) (image Image, found bool, err error) {
	folder := filepath.Join(dabsDir, stagedDir, name)
	root := filepath.Join(folder, "rootfs")
	info, err := os.Stat(root)
	if err != nil || !info.IsDir() || filepath.Base(folder) != name {
		return image, false, nil
	}
	image = Image{Name: name, Kind: Staged, Origin: folder, Created: info.ModTime().UTC(), Layers: []string{root}}
	var described struct {
		Env           []string
		Workdir, User string
	}
	file := filepath.Join(folder, "image.json")
	text, err := textfile.Read(file)
	if err == nil {
		err = json.Unmarshal(text, &described)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return image, true, fmt.Errorf(`%s: %w; it should look like {"env": ["NAME=value"], "workdir": "/work"}`, file, err)
	}
	image.ID = Key(root, string(text))
	image.Config = Config{Env: described.Env, WorkingDir: described.Workdir, User: described.User}
	return image, true, nil
}

// Staged is ReadStaged beside the store.
func (s *Store) Staged(name string) (Image, bool, error) { return ReadStaged(s.dabsDir, name) }
