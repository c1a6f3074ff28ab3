//go:build linux

package guest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/authority"
)

// installCertificates must run in the box's root, before any command.
func (p *Config) installCertificates(archive *os.File) error {
	for _, file := range p.TrustFiles {
		packed, err := io.ReadAll(file.Packed.In(archive))
		if err != nil {
			return err
		}
		edit := authority.Edit{Path: string(file.Path), Content: append(packed, file.Content...), IsLink: file.Mode&fs.ModeSymlink != 0}
		if err := applyEdit(edit); err != nil {
			return err
		}
	}
	if p.TrustRequest == nil {
		return nil
	}
	for _, edit := range authority.Edits(OwnRoot{}, *p.TrustRequest) {
		if err := applyEdit(edit); err != nil {
			return err
		}
	}
	return nil
}

// applyEdit never changes a file of the host's. What lies in a mount it covers, if it can.
func applyEdit(edit authority.Edit) error {
	nearest := edit.Path
	if edit.IsLink {
		nearest = filepath.Dir(nearest)
	}
	for unix.Access(nearest, unix.F_OK) != nil && nearest != "/" {
		nearest = filepath.Dir(nearest)
	}
	var err error
	switch {
	case edit.IsLink && onRootMount(nearest):
		err = replaceLink(edit.Path, string(edit.Content))
	case edit.IsLink:
	case onRootMount(nearest):
		err = writeWithFolders(edit.Path, edit.Content)
	case nearest == edit.Path:
		err = cover(edit.Path, edit.Content)
		if errors.Is(err, unix.EPERM) {
			return nil // a container's init may not mount, so the recipe's own store stands
		}
	}
	if err != nil {
		return fmt.Errorf("add certificates to %s in the box: %w", edit.Path, err)
	}
	return nil
}

func replaceLink(path, target string) error {
	if present, _ := os.Readlink(path); present == target {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	_ = os.Remove(path)
	return os.Symlink(target, path)
}

func writeWithFolders(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

// cover mounts a file in memory over another.
func cover(path string, content []byte) error {
	const inMemory = "/dev/.cover"
	if err := os.WriteFile(inMemory, content, 0o644); err != nil {
		return err
	}
	defer os.Remove(inMemory)
	return unix.Mount(inMemory, path, "", unix.MS_BIND, "")
}

func onRootMount(path string) bool {
	var root, file unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, "/", 0, unix.STATX_MNT_ID, &root) == nil &&
		unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID, &file) == nil && root.Mnt_id == file.Mnt_id
}

// OwnRoot is the filesystem of this process, as an authority.Root.
type OwnRoot struct{}

func (OwnRoot) Lstat(path string) (fs.FileInfo, error) { return os.Lstat(path) }
func (OwnRoot) Readlink(path string) (string, error)   { return os.Readlink(path) }
func (OwnRoot) Read(path string) []byte                { return authority.ReadStore(path) }

func (OwnRoot) List(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
