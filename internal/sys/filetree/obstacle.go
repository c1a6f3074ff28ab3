package filetree

import (
	"path/filepath"

	"golang.org/x/sys/unix"
)

// ObstacleTo returns a path that stands where a new file or folder,
// or a folder above it, must go. changes reports whether a path is about to change anyway.
func ObstacleTo(root *Dir, path string, isFolder bool, changes func(path string) bool) string {
	for above := filepath.Dir(path); above != "."; above = filepath.Dir(above) {
		if IsFileFingerprint(FingerprintAt(root, above)) && !changes(above) {
			return above
		}
	}
	if isFolder || FingerprintAt(root, path) != FolderFingerprint {
		return ""
	}
	return otherFileBelow(root, path, changes)
}

// otherFileBelow returns a file below a folder that is not known, or a folder that cannot be read.
func otherFileBelow(root *Dir, folder string, known func(path string) bool) string {
	entries, err := root.List(folder)
	if err != nil {
		return folder
	}
	for _, entry := range entries {
		path := folder + "/" + entry.Name
		if entry.IsDir {
			path = otherFileBelow(root, path, known)
		} else if known(path) {
			continue
		}
		if path != "" {
			return path
		}
	}
	return ""
}

// RemoveEmptyFolders removes a folder, and fails if there is a file anywhere below it.
func RemoveEmptyFolders(parent *Dir, path string) error {
	err := parent.Each([]string{path}, func(dir *Dir) error {
		entries, err := dir.Read()
		for _, entry := range entries {
			if err == nil && entry.IsDir {
				err = RemoveEmptyFolders(dir, entry.Name)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return parent.At(path, (*Dir).Unlink)
}

// RemoveFolder deletes an entry of d only if that is an empty folder.
func (d *Dir) RemoveFolder(name string) error {
	return d.failure("delete", name, unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR))
}
