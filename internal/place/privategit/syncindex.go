package privategit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// keepHostIndex reads the host's index and keeps it under name. Git never
// changes an index in place, so a hard link will do.
func (p *Dir) keepHostIndex(ctx context.Context, r gitrepo.Repo, name string) (file gitindex.File, err error) {
	path := filepath.Join(p.folder, name)
	_ = os.Remove(path)
	p.HostIndex = gitrepo.IndexStamp(r.IndexPath())
	if os.Link(r.IndexPath(), path) == nil {
		if file, err = gitindex.Read(path, r.Settings.HashSize()); err == nil {
			return file, nil
		}
		_ = os.Remove(path)
	}
	if file, err = r.Index(ctx); err != nil {
		return file, err
	}
	return file, gitindex.Write(path, file.Data, file.Modified)
}

// viewOf is the host's index as the box gets it. Files that the box lacks are
// marked as outside its sparse checkout, so that they do not look deleted.
func (p *Dir) viewOf(file gitindex.File) []byte {
	if p.Only == "" && len(p.Hidden) == 0 && file.Data != nil {
		return file.Data
	}
	view := file.Index
	view.Entries = slices.Clone(view.Entries)
	for i, e := range view.Entries {
		if e.Stage() == 0 && !p.canWrite(string(e.Path)) {
			view.Entries[i].SetSkipsWorktree(true)
		}
	}
	return view.Encode()
}

// staging is what the box did to its index since the last sync.
type staging struct {
	stamp   string
	data    []byte
	changes []gitindex.Change
	// sparse is from sparseChanges.
	sparse map[string]bool
}

// blobs lists what was staged, apart from submodules.
func (s staging) blobs() (all []git.Difference) {
	for _, change := range s.changes {
		for _, e := range change.Entries {
			if e.Mode() != git.Submodule {
				all = append(all, git.Difference{Path: change.Path, New: e.TreeEntry()})
			}
		}
	}
	return all
}

func (e *syncer) stagedInBox(ctx context.Context) (staging, error) {
	s := staging{stamp: gitrepo.IndexStamp(filepath.Join(e.boxGit(), "index"))}
	if s.stamp == e.BoxIndex || e.ReadOnly {
		return s, nil
	}
	data, _, err := e.box.ReadFile("index", gitrepo.LargestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	var current gitindex.Index
	if err == nil {
		current, err = gitindex.Parse(data, e.repo.Settings.HashSize())
	}
	if err != nil {
		e.Pending.Add("what the box staged was not carried over, though its files and commits are: %v", err)
		return s, ctx.Err()
	}
	path := filepath.Join(e.folder, boxIndexName)
	if !filetree.Exists(path) {
		path = filepath.Join(e.folder, hostIndexName)
	}
	old, err := gitindex.Read(path, current.HashSize)
	s.data, s.changes = data, gitindex.Compare(old.Index, current)
	s.sparse = sparseChanges(old.Index, current, s.changes)
	maps.DeleteFunc(s.sparse, func(path string, _ bool) bool { return !e.canWrite(path) })
	return s, err
}

// syncIndex applies the box's changes path by path, so that it keeps the host's
// own, and then hands the result back if the host had any.
func (e *syncer) syncIndex(ctx context.Context, s staging) error {
	keptHost, keptBox := filepath.Join(e.folder, hostIndexName), filepath.Join(e.folder, boxIndexName)
	hostTouched := gitrepo.IndexStamp(e.repo.IndexPath()) != e.HostIndex
	mayHaveStoredForms := s.data != nil && len(e.repo.Settings.CleanFilters()) > 0
	if !hostTouched && len(s.changes)+len(s.sparse) == 0 && !mayHaveStoredForms {
		e.BoxIndex = s.stamp
		return nil
	}
	host, err := e.repo.Index(ctx)
	if err != nil {
		return err
	}
	hostChanged := false
	if hostTouched {
		old, err := gitindex.Read(keptHost, host.HashSize)
		hostChanged = err != nil || len(gitindex.Compare(old.Index, host.Index)) > 0
	}
	if len(s.changes)+len(s.sparse) > 0 {
		if err := e.stageOnHost(ctx, host.Index, s.changes); err != nil {
			return err
		}
		if err := e.syncSparse(ctx, s); err != nil {
			return err
		}
		if err := state.WriteFileUnsynced(keptBox, s.data); err != nil {
			return err
		}
	}
	if mayHaveStoredForms {
		smudged, err := e.smudgeStoredForms(ctx)
		if err != nil {
			return err
		}
		// The box's index must learn the files' new sizes.
		hostChanged = hostChanged || smudged
	}
	e.BoxIndex = s.stamp
	earlier := e.HostIndex
	host, err = e.keepHostIndex(ctx, e.repo, hostIndexName+".new")
	defer os.Remove(keptHost + ".new")
	if err == nil && hostChanged {
		if err = e.giveIndex(host); err == nil {
			_ = os.Remove(keptBox)
		}
	}
	if err != nil {
		e.HostIndex, e.again = earlier, true
		if errors.Is(err, errBoxBusy) {
			return nil
		}
		return err
	}
	return os.Rename(keptHost+".new", keptHost)
}

func (e *syncer) giveIndex(host gitindex.File) error {
	return replaceInBox(e.box, "index", func(dir *filetree.Dir, lock string) error {
		if err := dir.WriteFile(lock, e.viewOf(host)); err != nil {
			return err
		}
		if gitrepo.IndexStamp(filepath.Join(e.boxGit(), "index")) != e.BoxIndex {
			return errBoxBusy
		}
		err := dir.SetModified(lock, host.Modified)
		e.BoxIndex = gitrepo.IndexStamp(filepath.Join(e.boxGit(), lock))
		return err
	})
}

// stageOnHost applies changes to the host's index. It leaves out new submodules: at
// one, a plain git status would obey the config of whatever repository the box has put there.
func (e *syncer) stageOnHost(ctx context.Context, host gitindex.Index, changes []gitindex.Change) error {
	var removals, additions strings.Builder
	var refused []string
	submodules := host.Submodules()
	for _, change := range changes {
		fmt.Fprintf(&removals, "0 %s\t%s\x00", strings.Repeat("00", host.HashSize), change.Path)
		for _, entry := range change.Entries {
			switch mode := entry.Mode(); {
			case mode.IsFile(), mode == git.Link, mode == git.Submodule && slices.Contains(submodules, change.Path):
				fmt.Fprintf(&additions, "%o %s %d\t%s\x00", mode, entry.ID(), entry.Stage(), change.Path)
			default:
				refused = append(refused, change.Path)
			}
		}
	}
	// Git passes over paths that leave the tree or enter a .git.
	input := removals.String() + additions.String()
	if _, err := e.repo.Git().Feed(ctx, input, "update-index", "-z", "--index-info"); err != nil {
		return contention{err}
	}
	if len(refused) > 0 {
		e.Pending.Add("the box added a nested repository, which stays out of your index until you have looked at it: %s", place.FirstFew(refused))
	}
	return nil
}
