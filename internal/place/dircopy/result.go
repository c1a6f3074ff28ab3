package dircopy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
)

// KeepOnly leaves out the changes at other paths than the chosen ones.
func (d *Snapshot) KeepOnly(ctx context.Context, isChosen func(path string) bool) error {
	maps.DeleteFunc(d.Changed, func(path, _ string) bool { return !isChosen(path) })
	return d.storeTrees(ctx)
}

// ResultID stands for the origin's files once the snapshot has landed. It changes with any of them.
func (d *Snapshot) ResultID() (string, error) {
	excluded, err := Excluder(d.Exclude)
	if err != nil {
		return "", err
	}
	var mutex sync.Mutex
	var files []string
	err = filetree.Descend(d.Origin, func(dir *filetree.Dir, entry filetree.Entry) (bool, error) {
		path := dir.Path + entry.Name
		if gitrepo.UnderGit(entry.Name) || d.isWarm(path) || excluded(path) {
			return false, nil
		}
		stat, _ := dir.Stat(entry.Name)
		mutex.Lock()
		defer mutex.Unlock()
		files = append(files, path+"\x00"+filetree.Fingerprint(&stat))
		return entry.IsDir, nil
	})
	slices.Sort(files)
	changed := slices.Sorted(maps.Keys(d.Changed))
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %q %q", d.common.Tree, changed, files))), err
}

// WriteResult makes a new copy of the origin, with the snapshot's changes.
func (d *Snapshot) WriteResult(ctx context.Context, at place.Layout) error {
	result := &Copy{store: d.store, Origin: d.Origin, Exclude: d.Exclude}
	if err := result.fillFromOrigin(ctx, at, func(_, _, _ string) {}); err != nil {
		return err
	}
	err := filetree.Walk(at.Path, func(root *filetree.Dir) error {
		for _, path := range d.paths(func(string) bool { return true }) {
			now, wanted := filetree.FingerprintAt(root, path), d.Changed[path]
			if now == wanted {
				continue
			}
			if now != "" {
				if err := root.At(path, (*filetree.Dir).Remove); err != nil {
					return err
				}
			}
			if wanted == filetree.FolderFingerprint {
				if err := root.MakeAt(path, func(dir *filetree.Dir, name string) error { return dir.Mkdir(name, 0o777) }); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := filetree.CopyPaths(ctx, d.FilesDir(), at.Path, d.paths(d.isFile)); err != nil {
		return err
	}
	// A build tool must take them for newer than what the warm files were built from.
	return filetree.Walk(at.Path, func(root *filetree.Dir) error {
		for _, path := range d.paths(d.isFile) {
			if err := root.At(path, touch); err != nil {
				return err
			}
		}
		return nil
	})
}

func touch(dir *filetree.Dir, name string) error {
	return dir.SetModified(name, unix.Timespec{Nsec: portable.TimeNow})
}
