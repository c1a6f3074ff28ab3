package gitrepo

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// KeepObjects copies what the commits need from r's scratch folder into the repository.
func (r Repo) KeepObjects(ctx context.Context, repository Repo, commits ...string) error {
	scratch := r.Settings.Scratch
	known, err := repository.Refs(ctx)
	if err != nil {
		return err
	}
	request := git.Revisions{Wanted: commits, Except: known.Objects()}
	if err := r.linkLoose(ctx, repository, request); err != nil {
		return err
	}
	if err := repository.TakeObjects(ctx, r.Bare(), filepath.Join(scratch, "outgoing"), request, "--local"); err != nil {
		return err
	}
	return ImportLargeFiles(scratch, repository.Common)
}

// linkLoose spares Git the packing of many objects that it has just written. Those that it cannot link are left to that.
func (r Repo) linkLoose(ctx context.Context, repository Repo, request git.Revisions) error {
	const leastFolders = 128 // of the 256 that loose objects are spread over
	from, to := filepath.Join(r.Settings.Scratch, "objects"), filepath.Join(repository.Common, "objects")
	if folders, _ := os.ReadDir(from); len(folders) < leastFolders || r.Settings.Get("core.sharedrepository") != "" {
		return nil
	}
	ids, err := r.Bare().RevList(ctx, request, "--objects", "--no-object-names")
	if err != nil {
		return err
	}
	// After a power cut, the repository must have no object without its content.
	if err := filetree.Flush(from); err != nil {
		return err
	}
	made := map[string]bool{}
	for _, id := range ids {
		if folder := id[:2]; !made[folder] {
			made[folder] = true
			_ = os.Mkdir(filepath.Join(to, folder), 0o777)
		}
		_ = os.Link(filepath.Join(from, id[:2], id[2:]), filepath.Join(to, id[:2], id[2:]))
	}
	return filetree.Flush(to)
}

// WithObjectsIn starts an object folder afresh, and returns a Git that writes
// new objects there while it still reads the repository's, and those of any further Git directories.
func (r Repo) WithObjectsIn(folder string, gitDirs ...string) (git.Repo, error) {
	g := withObjects(r.Bare(), folder)
	if err := filetree.Remove(folder); err != nil {
		return g, err
	}
	if err := os.MkdirAll(filepath.Join(folder, "info"), state.DirMode); err != nil {
		return g, err
	}
	borrowed := []string{filepath.Join(r.Common, "objects")}
	for _, gitDir := range gitDirs {
		borrowed = append(borrowed, filepath.Join(gitDir, "objects"))
	}
	return g, os.WriteFile(filepath.Join(folder, "info", "alternates"), []byte(git.Lines(borrowed)), state.FileMode)
}

func withObjects(g git.Repo, folder string) git.Repo {
	return g.WithEnv("GIT_OBJECT_DIRECTORY=" + folder)
}

// WritingTo returns the repository with a scratch folder for all new objects,
// so that looking at work leaves nothing in the user's own. It also reads
// the objects of any further Git directories.
func (r Repo) WritingTo(scratch string, gitDirs ...string) (Repo, error) {
	r.Settings.Scratch = scratch
	_, err := r.WithObjectsIn(filepath.Join(scratch, "objects"), gitDirs...)
	return r, err
}

// TakeObjects stores the requested objects of source, which packs them at path
// with the options. They are checked, and put on disk.
func (r Repo) TakeObjects(ctx context.Context, source git.Repo, path string, request git.Revisions, options ...string) error {
	// A few objects are stored loose, which compresses them anyway.
	const mostLoose = 100
	pack, err := source.WithConfig("pack.compression=0", "pack.window=0").Pack(ctx, path, request, options...)
	if err != nil {
		return err
	}
	defer pack.Close()
	var header [12]byte
	if _, err := pack.ReadAt(header[:], 0); err != nil {
		return err
	}
	args := []string{"unpack-objects", "-q", "--strict"}
	switch count := binary.BigEndian.Uint32(header[8:]); {
	case count == 0:
		return nil
	case count > mostLoose:
		// A pack is stored as it comes, and git gc never improves on it.
		pack, err = source.Pack(ctx, path, request, append(options, "--delta-base-offset", "--no-reuse-object")...)
		if err != nil {
			return err
		}
		defer pack.Close()
		args = []string{"index-pack", "--stdin", "--strict"}
	}
	_, err = r.Bare().WithConfig("core.fsync=loose-object", "core.fsyncMethod=batch").Output(ctx, pack, args...)
	return err
}

// ImportLargeFiles copies Git LFS objects whose content fits their name.
func ImportLargeFiles(fromGitDir, toGitDir string) error {
	return filetree.Walk(fromGitDir, func(box *filetree.Dir) error {
		return filetree.EachFile(box, "lfs/objects", func(dir *filetree.Dir, name string) error {
			if len(name) != 2*sha256.Size || !git.IsHex(name) {
				return nil
			}
			target := filepath.Join(toGitDir, git.LargeFilePath(name))
			if filetree.Exists(target) {
				return nil
			}
			return copyIfHashFits(dir, name, target)
		})
	})
}

func copyIfHashFits(dir *filetree.Dir, name, target string) error {
	source, err := dir.OpenFile(name)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Dir(target)), renameio.WithStaticPermissions(0o644))
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // it has nothing to do after a success
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(pending, sum), source); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != name {
		return fmt.Errorf("the content of LFS object %s does not fit its name", name)
	}
	return pending.CloseAtomicallyReplace()
}
