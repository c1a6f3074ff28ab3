package dircopy

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
)

// A Snapshot is how a copy differs from what was copied.
type Snapshot struct {
	*Copy
	common  place.Contents
	known   manifest
	scratch string
	// Changed has the copy's fingerprint of each changed path, empty if it was deleted.
	Changed map[string]string
	// FolderModes has the permissions of each folder of the copy.
	FolderModes map[string]uint32
}

// FilesDir is where the changed files wait between review and landing.
func (d *Snapshot) FilesDir() string { return filepath.Join(d.scratch, "files") }

func (d *Snapshot) Contents() *place.Contents { return &d.common }

// Snapshot sets the copy's changed files aside, and stores them beside the origin's versions.
func (c *Copy) Snapshot(ctx context.Context, scratch string) (place.Snapshot, error) {
	known, err := c.loadManifest()
	if err != nil {
		return nil, err
	}
	if !filetree.IsRealDir(c.Origin) {
		return nil, fmt.Errorf("the origin of the copy, %s, is gone: move it back, or take the files from %s", c.Origin, c.Path)
	}
	d := &Snapshot{Copy: c, known: known, scratch: scratch, common: place.Contents{Onto: c.Origin}}
	if user, err := c.store.Find(ctx, c.Origin); err == nil {
		d.common.Origin = &user
		d.common.Folder, _ = filepath.Rel(user.Tree, c.Origin)
	}
	if err := d.freeze(ctx); err != nil {
		return nil, place.ExplainUnreadable(err)
	}
	d.dropLeftOut(ctx)
	if err := d.dropFalseConflicts(ctx); err != nil {
		return nil, err
	}
	if err := d.limitModes(); err != nil {
		return nil, err
	}
	if err := d.storeTrees(ctx); err != nil {
		return nil, err
	}
	d.common.Work, err = c.Commits(ctx)
	if d.common.Work.State == place.Unmerged {
		d.common.Notes.Add("a copy lands as changes to files; its commits stay in the copy")
	}
	return d, err
}

// storeTrees puts both versions of the changed files in a new repository. It has
// none of the user's settings, so that they are compared byte for byte.
func (d *Snapshot) storeTrees(ctx context.Context) error {
	const hashSize = 20
	scratch, err := gitrepo.NewScratch(d.scratch, hashSize)
	if err != nil {
		return err
	}
	if err := scratch.Add("info/attributes", git.Verbatim); err != nil {
		return err
	}
	g := scratch.WithConfig("core.looseCompression=0", "core.protectNTFS=false")
	d.common.Git = g.WithTree(scratch.Dir)
	d.common.Base, err = d.storeTree(ctx, g.WithTree(d.Origin).WithIndex(filepath.Join(scratch.Dir, "old-index")))
	if err != nil {
		return err
	}
	d.common.Tree, err = d.storeTree(ctx, g.WithTree(d.FilesDir()).WithIndex(filepath.Join(scratch.Dir, "new-index")))
	return err
}

// storeTree stores the files that g's working tree has at the changed paths.
func (d *Snapshot) storeTree(ctx context.Context, g git.Repo) (string, error) {
	err := filetree.Walk(g.Dir, func(root *filetree.Dir) error {
		files := d.paths(func(path string) bool { return filetree.IsFileFingerprint(filetree.FingerprintAt(root, path)) })
		return g.UpdateIndex(ctx, files, "--add")
	})
	if err != nil {
		return "", err
	}
	return g.WriteTree(ctx)
}

func (d *Snapshot) freeze(ctx context.Context) error {
	if err := d.findChanges(); err != nil {
		return err
	}
	if err := os.Mkdir(d.FilesDir(), 0o700); err != nil {
		return err
	}
	return filetree.CopyPaths(ctx, d.Path, d.FilesDir(), d.paths(d.isFile))
}

// findChanges fills in Changed and FolderModes from fingerprints, and reads no file.
func (d *Snapshot) findChanges() error {
	neverLands, err := d.NeverLands()
	if err != nil {
		return err
	}
	d.Changed, d.FolderModes = map[string]string{}, map[string]uint32{}
	for path := range d.known {
		d.Changed[path] = ""
	}
	var mutex sync.Mutex
	return filetree.Descend(d.Path, func(dir *filetree.Dir, entry filetree.Entry) (bool, error) {
		path := dir.Path + entry.Name
		stat, _ := dir.Stat(entry.Name)
		if gitrepo.UnderGit(entry.Name) || neverLands(path) || (!entry.IsDir && !filetree.IsRegular(&stat) && !filetree.IsLink(&stat)) {
			return false, nil
		}
		mutex.Lock()
		defer mutex.Unlock()
		if entry.IsDir {
			d.FolderModes[path] = portable.Mode(&stat) & 0o777
		}
		d.Changed[path] = filetree.Fingerprint(&stat)
		if d.Changed[path] == d.known[path].copy {
			delete(d.Changed, path)
		}
		return entry.IsDir, nil
	})
}

// dropLeftOut keeps what a sparse checkout in the copy leaves out from counting as deleted.
func (d *Snapshot) dropLeftOut(ctx context.Context) {
	own, err := d.store.FindOwn(ctx, d.Path)
	if err != nil || own.Tree != d.Path {
		return
	}
	file, _ := own.Index(ctx)
	for _, entry := range file.Entries {
		if !entry.SkipsWorktree() {
			continue
		}
		for path := string(entry.Path); path != "."; path = filepath.Dir(path) {
			if fingerprint, changed := d.Changed[path]; changed && fingerprint == "" {
				delete(d.Changed, path)
			}
		}
	}
}

// limitModes keeps a box from opening files up to other users, which no diff
// would show. A new file gets no more than the user's umask allows. An old one
// gets no more than it had, except that whoever may read it may run it.
func (d *Snapshot) limitModes() error {
	probe := filepath.Join(d.scratch, "umask")
	if err := os.Mkdir(probe, 0o777); err != nil {
		return err
	}
	info, err := os.Stat(probe)
	if err != nil {
		return err
	}
	return filetree.Between(d.Origin, d.FilesDir(), func(origin, frozen *filetree.Dir) error {
		for _, path := range d.paths(d.isFile) {
			old, current := filetree.StatAt(origin, path), filetree.StatAt(frozen, path)
			if !filetree.IsRegular(&current) {
				continue
			}
			allowed := uint32(info.Mode().Perm())
			if mode := portable.Mode(&old); filetree.IsRegular(&old) {
				allowed = 0o700 | mode&0o077 | mode&0o044>>2
			}
			if err := unix.Chmod(filepath.Join(d.FilesDir(), path), portable.Mode(&current)&allowed); err != nil {
				return err
			}
		}
		return nil
	})
}

// paths lists the changed paths for which pass returns true, parents first.
func (d *Snapshot) paths(pass func(path string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.Changed)), func(path string) bool { return !pass(path) })
}

func (d *Snapshot) isFile(path string) bool { return filetree.IsFileFingerprint(d.Changed[path]) }
