package checkout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"paddock/internal/change"
	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
)

// A delta is how a copy differs from what was copied.
type delta struct {
	*Copy
	known   manifest
	scratch string
	// now has the copy's mark of each changed path, empty if it was deleted.
	now map[string]string
	// folderModes has the permissions of each folder of the copy.
	folderModes map[string]uint32
}

// frozen is where the changed files wait between review and landing.
func (d *delta) frozen() string { return filepath.Join(d.scratch, "files") }

// Review freezes the copy's changed files, and compares them with the origin's.
func (c *Copy) Review(ctx context.Context) (_ *Review, err error) {
	d := &delta{Copy: c}
	if d.known, err = c.loadManifest(); err != nil {
		return nil, err
	} else if !isRealDir(c.Origin) {
		return nil, fmt.Errorf("the origin of the copy, %s, is gone: move it back, or take the files from %s", c.Origin, c.Path)
	}
	r, err := c.store.newReview()
	if err != nil {
		return nil, err
	}
	r.Onto, r.prepare, d.scratch = c.Origin, d.prepare, r.scratch.Dir
	if err = explainUnreadable(d.freeze(ctx)); err == nil {
		d.dropLeftOut(ctx)
		err = d.dropFalseConflicts(ctx)
	}
	if err == nil {
		err = d.limitModes()
	}
	if err == nil {
		err = d.compare(ctx, r)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (d *delta) freeze(ctx context.Context) error {
	if err := d.findChanges(); err != nil {
		return err
	}
	if err := os.Mkdir(d.frozen(), 0o700); err != nil {
		return err
	}
	return copyEach(ctx, d.Path, d.frozen(), d.paths(isFileMark))
}

// findChanges fills in now and folderModes, and reads no file.
func (d *delta) findChanges() error {
	excluded, err := Excluder(d.Exclude)
	if err != nil {
		return err
	}
	d.now, d.folderModes = map[string]string{}, map[string]uint32{}
	for path := range d.known {
		d.now[path] = ""
	}
	var mutex sync.Mutex
	var visit func(*filetree.Dir) error
	visit = func(dir *filetree.Dir) error {
		entries, err := dir.Read()
		var folders []string
		for _, entry := range entries {
			path := dir.Path + entry.Name
			stat, _ := dir.Stat(entry.Name)
			if underGit(entry.Name) || excluded(path) || (!entry.IsDir && !filetree.IsRegular(&stat) && !filetree.IsLink(&stat)) {
				continue
			} else if entry.IsDir {
				folders = append(folders, entry.Name)
			}
			mutex.Lock()
			if entry.IsDir {
				d.folderModes[path] = portable.Mode(&stat) & 0o777
			}
			if d.now[path] = markOf(&stat); d.now[path] == d.known[path].copy {
				delete(d.now, path)
			}
			mutex.Unlock()
		}
		return errors.Join(err, dir.Each(folders, visit))
	}
	return filetree.Walk(d.Path, visit)
}

// dropLeftOut keeps what a sparse checkout in the copy leaves out from counting as deleted.
func (d *delta) dropLeftOut(ctx context.Context) {
	own, err := d.store.shareable(ctx, d.Path)
	if err != nil || own.Tree != d.Path {
		return
	}
	file, _ := own.index(ctx)
	for _, entry := range file.entries {
		if entry.extended&skipWorktree == 0 {
			continue
		}
		for path := string(entry.path); path != "."; path = filepath.Dir(path) {
			if mark, changed := d.now[path]; changed && mark == "" {
				delete(d.now, path)
			}
		}
	}
}

// limitModes keeps a box from opening files up to other users, which no diff
// would show. A new file gets no more than the user's umask allows. An old one
// gets no more than it had, except that whoever may read it may run it.
func (d *delta) limitModes() error {
	probe := filepath.Join(d.scratch, "umask")
	if err := os.Mkdir(probe, 0o777); err != nil {
		return err
	}
	info, err := os.Stat(probe)
	if err != nil {
		return err
	}
	return filetree.Between(d.Origin, d.frozen(), func(origin, frozen *filetree.Dir) error {
		for _, path := range d.paths(isFileMark) {
			old, current := statAt(origin, path), statAt(frozen, path)
			if !filetree.IsRegular(&current) {
				continue
			}
			allowed := uint32(info.Mode().Perm())
			if mode := portable.Mode(&old); filetree.IsRegular(&old) {
				allowed = 0o700 | mode&0o077 | mode&0o044>>2
			}
			if err := unix.Chmod(filepath.Join(d.frozen(), path), portable.Mode(&current)&allowed); err != nil {
				return err
			}
		}
		return nil
	})
}

// paths lists the changed paths whose mark in the copy passes, parents first.
func (d *delta) paths(pass func(mark string) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.now)), func(path string) bool { return !pass(d.now[path]) })
}

// compare puts both sides of the changed files in a scratch repository, which
// has none of the user's settings, so that they are diffed byte for byte.
func (d *delta) compare(ctx context.Context, r *Review) error {
	gitDir := filepath.Join(d.scratch, "git")
	scratch := git.Plain(d.scratch).WithEnv("GIT_DIR="+gitDir).WithConfig("core.looseCompression=0", "core.protectNTFS=false")
	if _, err := scratch.Run(ctx, "init", "--quiet", "--template="); err != nil {
		return err
	}
	const verbatim = "* -text -ident !eol !filter !working-tree-encoding\n"
	if err := errors.Join(os.Mkdir(gitDir+"/info", 0o700), os.WriteFile(gitDir+"/info/attributes", []byte(verbatim), 0o600)); err != nil {
		return err
	}
	var trees []string
	for i, tree := range []string{d.Origin, d.frozen()} {
		var files []string
		err := filetree.Walk(tree, func(root *filetree.Dir) error {
			files = slices.DeleteFunc(slices.Sorted(maps.Keys(d.now)), func(path string) bool { return !isFileMark(markAt(root, path)) })
			return nil
		})
		g := scratch.WithTree(tree).WithIndex(filepath.Join(gitDir, "index"+strconv.Itoa(i)))
		if err == nil {
			_, err = g.Output(ctx, strings.NewReader(joinFields(files)), "update-index", "--add", "-z", "--stdin")
		}
		id, treeErr := g.Run(ctx, "write-tree")
		if err := errors.Join(err, treeErr); err != nil {
			return err
		}
		trees = append(trees, id)
	}
	var host change.Host
	if user, err := d.store.find(ctx, d.Origin); err == nil {
		host = user.host()
		host.Folder, _ = filepath.Rel(user.Tree, d.Origin)
	}
	commits, err := d.Commits(ctx)
	if err != nil {
		return err
	}
	if r.Work = &commits; commits.State == Unmerged {
		r.Notes.add("a copy lands as changes to files; its commits stay in the copy")
	}
	r.Set, err = change.Describe(ctx, scratch.WithTree(gitDir), change.Between(trees[0], trees[1]), host)
	return err
}
