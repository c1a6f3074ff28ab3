package hostsystem

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/state"
	"paddock/internal/sys/version"
)

// The cache has a folder for each copy. Its index is written last, and each box
// that uses the copy has a hard link to that file in its own folder. So the
// number of links says whether a copy may go, however the boxes ended.
const (
	indexName = "index"
	holdName  = "settings.index" // the link
	ownName   = "settings"       // a copy in a box's folder, for that box alone
)

// An index describes a copy.
type index[T any] struct {
	Copy T
	// Era changes with the release, whose rules may differ, and with each start
	// of the machine: a copy is never synced, so a power cut may have torn it.
	Era string
}

func currentEra() string { return version.Number + " " + portable.BootID() }

// copyFor returns a copy that is up to date, and stays for as long as the box's folder.
func copyFor(spec driver.Spec, p programs) (settingsCopy, error) {
	if err := os.MkdirAll(spec.Dir, state.DirMode); err != nil {
		return settingsCopy{}, err
	}
	if spec.Image.HostCache == "" {
		return ownCopy(spec, p)
	}
	key := fmt.Sprintf("%q %q", p.Folders, p.Private)
	shared, dir, err := Shared(spec.Image.HostCache, key, filepath.Join(spec.Dir, holdName), func(dir string) (settingsCopy, *filestamp.Inputs, error) {
		made, err := makeCopy(dir, p)
		if err != nil {
			return settingsCopy{}, nil, err
		}
		return made.settingsCopy, made.inputs, nil
	})
	shared.dir = dir
	// A box on another filesystem cannot hold a shared copy, and none may add mount points to it.
	if errors.Is(err, unix.EXDEV) || len(shared.mountsInside(spec.Mounts)) > 0 {
		return ownCopy(spec, p)
	}
	return shared, err
}

// mountsInside lists the mounts whose targets lie in a folder that the copy replaces.
func (s settingsCopy) mountsInside(mounts []driver.Mount) []driver.Mount {
	return slices.DeleteFunc(slices.Clone(mounts), func(mount driver.Mount) bool { return !state.WithinAny(mount.Target, s.Replaced) })
}

func ownCopy(spec driver.Spec, p programs) (settingsCopy, error) {
	dir, err := state.RealPath(filepath.Join(spec.Dir, ownName))
	if err != nil {
		return settingsCopy{}, err
	}
	if err := os.RemoveAll(dir); err != nil {
		return settingsCopy{}, err
	}
	made, err := makeCopy(dir, p)
	if err != nil {
		return settingsCopy{}, err
	}
	for _, mount := range made.mountsInside(spec.Mounts) {
		made.addMountPoint(mount)
	}
	return made.settingsCopy, nil
}

// addMountPoint lets a recipe grant a file that was left out. What fails here, the mount reports.
func (s settingsCopy) addMountPoint(mount driver.Mount) {
	root, err := os.OpenRoot(s.replacement("/"))
	if err != nil {
		return
	}
	defer root.Close()
	name := "." + mount.Target
	if info, err := os.Stat(mount.Source); err != nil || info.IsDir() {
		_ = root.MkdirAll(name, 0o755)
		return
	}
	_ = root.MkdirAll(filepath.Dir(name), 0o755)
	_ = root.WriteFile(name, nil, 0o644)
}

// A Fill makes a copy in an empty folder, and says what it is made from.
type Fill[T any] func(dir string) (T, *filestamp.Inputs, error)

// Shared returns the cache's copy for a key, and its folder. It makes one if there is none that
// is up to date. The copy stays for as long as the file hold does, which Shared makes.
func Shared[T any](cache, key, hold string, fill Fill[T]) (found T, dir string, err error) {
	cache, err = state.RealPath(cache)
	if err != nil {
		return found, "", err
	}
	lock, err := state.LockFile(filepath.Join(cache, "lock"))
	if err != nil {
		return found, "", err
	}
	defer lock.Unlock()
	// A persistent box has one from its last boot.
	if err := unix.Unlink(hold); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return found, "", &fs.PathError{Op: "remove", Path: hold, Err: err}
	}
	found, dir, err = findOrAddCopy(cache, key, fill)
	if err != nil {
		return found, "", err
	}
	return found, dir, os.Link(filepath.Join(dir, indexName), hold)
}

func readCopy[T any](dir string) (found T, upToDate bool) {
	read, upToDate := filestamp.Load(filepath.Join(dir, indexName), "/", func(read index[T]) bool { return read.Era == currentEra() })
	return read.Copy, upToDate
}

func findOrAddCopy[T any](cache, key string, fill Fill[T]) (found T, dir string, err error) {
	prefix := state.ShortHash(key) + "-"
	entries, _ := os.ReadDir(cache)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		dir = filepath.Join(cache, entry.Name())
		if found, upToDate := readCopy[T](dir); upToDate {
			return found, dir, nil
		}
	}
	removeOutdated(cache, entries)
	dir, err = os.MkdirTemp(cache, prefix)
	if err != nil {
		return found, "", err
	}
	found, inputs, err := fill(dir)
	if err == nil {
		err = filestamp.Save(filepath.Join(dir, indexName), index[T]{found, currentEra()}, inputs)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
	}
	return found, dir, err
}

// removeOutdated deletes the copies that no box uses and no boot would take.
// What it cannot delete only takes space.
func removeOutdated(cache string, entries []fs.DirEntry) {
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		dir := filepath.Join(cache, entry.Name())
		if _, upToDate := readCopy[struct{}](dir); upToDate {
			continue
		}
		// With an empty index, no boot looks at the copy again, nor takes half of it for a whole.
		indexPath := filepath.Join(dir, indexName)
		_ = os.Truncate(indexPath, 0)
		var stat unix.Stat_t
		_ = unix.Lstat(indexPath, &stat)
		if stat.Nlink <= 1 {
			_ = os.RemoveAll(dir)
		}
	}
}
