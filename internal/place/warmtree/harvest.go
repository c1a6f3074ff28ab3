package warmtree

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/guard"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/state"
)

// Harvest moves the checkout's ignored files into the new folder into, on the same
// filesystem. The box must have ended. The notes name what setup did that is not kept.
// Nothing waits for the disk.
func (s *Scratch) Harvest(ctx context.Context, into string) (Summary, place.Notes, error) {
	files := &Files{Dir: into, ID: rand.Text(), Rules: s.Rules}
	notes, err := s.harvest(ctx, files)
	if err != nil {
		return Summary{}, nil, fmt.Errorf("keep the files that setup made: %w", err)
	}
	return files.Summary, notes, nil
}

func (s *Scratch) harvest(ctx context.Context, files *Files) (notes place.Notes, err error) {
	status, err := gitrepo.WholeStatus(ctx, s.Git, s.Tree, s.Index, s.HashSize)
	if err != nil {
		return nil, err
	}
	var changed, unignored []string
	for _, line := range status.Files {
		// The first letter compares the index with a HEAD that need not be this commit.
		if name := gitrepo.PathIn(line); line[1] == '?' {
			unignored = append(unignored, name)
		} else if line[1] != ' ' {
			changed = append(changed, name)
		}
	}
	if len(changed) > 0 {
		notes.Add("setup changed tracked files, which tasks get as they are committed: %s", place.FirstFew(changed))
	}
	if len(unignored) > 0 {
		notes.Add("setup left files that Git does not ignore, which tasks do not get: %s; add them to .gitignore to keep them", place.FirstFew(unignored))
	}
	if err := os.MkdirAll(files.Root(), state.DirMode); err != nil {
		return nil, err
	}
	index, err := s.readIndex()
	if err != nil {
		return nil, err
	}
	if err := s.keepTimes(index.Index, changed, filepath.Join(files.Dir, indexName)); err != nil {
		return nil, err
	}
	if err := moveIgnored(s.Tree, files.Root(), status.Ignored); err != nil {
		return nil, err
	}
	if files.Summary, err = makePlain(files.Root()); err != nil {
		return nil, err
	}
	repositories, err := guard.DisarmAll(ctx, files.Root())
	if err != nil {
		return nil, err
	}
	for name, paths := range map[string][]string{rootsName: rootsOf(status.Ignored, index.Index), repositoriesName: repositories} {
		if err := os.WriteFile(filepath.Join(files.Dir, name), []byte(git.JoinFields(paths)), state.FileMode); err != nil {
			return nil, err
		}
	}
	return notes, state.WriteJSONUnsynced(filepath.Join(files.Dir, recordName), files)
}

// keepTimes writes the index with the time that each file has now, and none for the changed ones.
func (s *Scratch) keepTimes(index gitindex.Index, changed []string, to string) error {
	slices.Sort(changed)
	err := filetree.Walk(s.Tree, func(root *filetree.Dir) error {
		for _, entry := range index.Entries {
			_, differs := slices.BinarySearch(changed, string(entry.Path))
			if stat, err := root.Stat(string(entry.Path)); err == nil && !differs {
				entry.SetTimes(&stat)
			} else {
				entry.ForgetStat()
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return os.WriteFile(to, index.Encode(), state.FileMode)
}

func moveIgnored(tree, into string, ignored []string) error {
	return filetree.Between(tree, into, func(from, to *filetree.Dir) error {
		for _, name := range ignored {
			name = strings.TrimSuffix(name, "/")
			err := from.At(name, func(from *filetree.Dir, base string) error {
				// A folder can move only if its owner may write it.
				if _, err := makeEntryPlain(from, base); err != nil || !filetree.Has(from, base) {
					return err
				}
				return to.MakeAt(name, func(to *filetree.Dir, _ string) error { return from.Rename(base, to, base) })
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// makePlain leaves only files, links and folders below root, and counts them.
func makePlain(root string) (Summary, error) {
	var count, bytes atomic.Int64
	err := filetree.Descend(root, func(dir *filetree.Dir, entry filetree.Entry) (bool, error) {
		size, err := makeEntryPlain(dir, entry.Name)
		count.Add(1)
		bytes.Add(size)
		return entry.IsDir, err
	})
	return Summary{int(count.Load()), bytes.Load()}, err
}

// makeEntryPlain deletes a socket, pipe or device. It takes a set-ID bit away, and lets
// the owner read a file and change a folder. It returns the disk space that is left in use.
func makeEntryPlain(dir *filetree.Dir, name string) (size int64, err error) {
	stat, err := dir.Stat(name)
	mode := portable.Mode(&stat) & 0o7777
	wanted := mode
	switch {
	case err != nil:
		return 0, err
	case filetree.IsDir(&stat):
		wanted = mode&0o1777 | 0o700
	case filetree.IsRegular(&stat):
		wanted = mode&0o777 | 0o400
	case !filetree.IsLink(&stat):
		return 0, dir.Unlink(name)
	}
	if wanted != mode {
		err = dir.Chmod(name, wanted)
	}
	return stat.Blocks * 512, err
}

// rootsOf names a folder that ignores itself, as a virtual environment does, in place of its entries.
func rootsOf(ignored []string, index gitindex.Index) []string {
	tracked, whole := trackedFolders(index), map[string]bool{}
	for _, name := range ignored {
		folder := path.Dir(name)
		if _, isTracked := tracked[folder]; path.Base(name) == ".gitignore" && folder != "." && !isTracked {
			whole[folder] = true
		}
	}
	roots := slices.Clone(ignored)
	for i, name := range ignored {
		for folder := path.Dir(path.Clean(name)); folder != "."; folder = path.Dir(folder) {
			if whole[folder] {
				roots[i] = folder + "/"
			}
		}
	}
	slices.Sort(roots)
	return slices.Compact(roots)
}
