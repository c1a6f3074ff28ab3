package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// keepHostIndex reads the host's index and keeps it under name. Git never
// changes an index in place, so a hard link will do.
func (p *private) keepHostIndex(ctx context.Context, r repo, name string) (file indexFile, err error) {
	path := filepath.Join(p.dir, name)
	_ = os.Remove(path)
	p.HostIndex = indexStamp(r.indexPath())
	if os.Link(r.indexPath(), path) == nil {
		if file, err = readIndex(path, r.settings.hashSize()); err == nil {
			return file, nil
		}
		_ = os.Remove(path)
	}
	if file, err = r.index(ctx); err != nil {
		return file, err
	}
	return file, writeIndex(path, file.data, file.modified)
}

// viewOf is the host's index as the box gets it. Files that the box lacks are
// marked as outside its sparse checkout, so that they do not look deleted.
func (p *private) viewOf(file indexFile) []byte {
	if p.Only == "" && len(p.Hidden) == 0 && file.data != nil {
		return file.data
	}
	view := file.index
	view.entries = slices.Clone(view.entries)
	for i, e := range view.entries {
		if e.stage() == 0 && !p.reaches(string(e.path)) {
			view.entries[i].extended |= skipWorktree
		}
	}
	return view.encode()
}

// A restaging is the entries that one path now has: none if it was removed,
// several in a conflict.
type restaging struct {
	path    string
	entries []indexEntry
}

// restagings compares two indexes by what they would commit. Stat data, flags
// and caches are never carried: with those a box could hide a change.
func restagings(old, current index) (changes []restaging) {
	announced := func(e indexEntry) bool { return e.extended&intentToAdd != 0 }
	before, after := slices.DeleteFunc(slices.Clone(old.entries), announced), slices.DeleteFunc(slices.Clone(current.entries), announced)
	take := func(entries *[]indexEntry, path []byte) []indexEntry {
		n := 0
		for n < len(*entries) && bytes.Equal((*entries)[n].path, path) {
			n++
		}
		taken := (*entries)[:n]
		*entries = (*entries)[n:]
		return taken
	}
	for len(before)+len(after) > 0 {
		next := before
		if len(before) == 0 || (len(after) > 0 && bytes.Compare(after[0].path, before[0].path) < 0) {
			next = after
		}
		path := next[0].path
		if was, is := take(&before, path), take(&after, path); !slices.EqualFunc(was, is, func(a, b indexEntry) bool {
			return a.mode() == b.mode() && a.stage() == b.stage() && bytes.Equal(a.fixed[idAt:], b.fixed[idAt:])
		}) {
			changes = append(changes, restaging{string(path), is})
		}
	}
	return changes
}

// staging is what the box did to its index since the last sync.
type staging struct {
	stamp   string
	data    []byte
	changes []restaging
	// sparse is from sparseChanges.
	sparse map[string]bool
}

func (s staging) objects() (ids []string) {
	for _, change := range s.changes {
		for _, e := range change.entries {
			if e.mode() != gitlinkMode {
				ids = append(ids, e.id())
			}
		}
	}
	return ids
}

// files lists the plain files that were staged.
func (s staging) files() (blobs []namedBlob) {
	for _, change := range s.changes {
		for _, e := range change.entries {
			if e.mode() == fileMode || e.mode() == executableMode {
				blobs = append(blobs, namedBlob{change.path, e.id()})
			}
		}
	}
	return blobs
}

func (e *exchange) stagedInBox(ctx context.Context) (staging, error) {
	s := staging{stamp: indexStamp(filepath.Join(e.boxGit(), "index"))}
	if s.stamp == e.BoxIndex || e.ReadOnly {
		return s, nil
	}
	data, _, err := e.box.ReadFile("index", largestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	var current index
	if err == nil {
		current, err = parseIndex(data, e.repo.settings.hashSize())
	}
	if err != nil {
		e.Untold.add("what the box staged was not carried over, though its files and commits are: %v", err)
		return s, ctx.Err()
	}
	path := filepath.Join(e.dir, boxIndexName)
	if !exists(path) {
		path = filepath.Join(e.dir, hostIndexName)
	}
	old, err := readIndex(path, current.hashSize)
	s.data, s.changes = data, restagings(old.index, current)
	s.sparse = sparseChanges(old.index, current, s.changes)
	maps.DeleteFunc(s.sparse, func(path string, _ bool) bool { return !e.reaches(path) })
	return s, err
}

// syncIndex applies the box's changes path by path, so that it keeps the host's
// own, and then hands the result back if the host had any.
func (e *exchange) syncIndex(ctx context.Context, s staging) error {
	keptHost, keptBox := filepath.Join(e.dir, hostIndexName), filepath.Join(e.dir, boxIndexName)
	hostTouched := indexStamp(e.repo.indexPath()) != e.HostIndex
	mayHaveStoredForms := s.data != nil && len(e.repo.settings.cleanFilters()) > 0
	if !hostTouched && len(s.changes)+len(s.sparse) == 0 && !mayHaveStoredForms {
		e.BoxIndex = s.stamp
		return nil
	}
	host, err := e.repo.index(ctx)
	if err != nil {
		return err
	}
	hostChanged := false
	if hostTouched {
		old, err := readIndex(keptHost, host.hashSize)
		hostChanged = err != nil || len(restagings(old.index, host.index)) > 0
	}
	if len(s.changes)+len(s.sparse) > 0 {
		if err := e.stageOnHost(ctx, host.index, s.changes); err != nil {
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
		if e.HostIndex, e.again = earlier, true; errors.Is(err, errBoxBusy) {
			return nil
		}
		return err
	}
	return os.Rename(keptHost+".new", keptHost)
}

func (e *exchange) giveIndex(host indexFile) error {
	return replaceInBox(e.box, "index", func(dir *filetree.Dir, lock string) error {
		if err := dir.WriteFile(lock, e.viewOf(host)); err != nil {
			return err
		}
		if indexStamp(filepath.Join(e.boxGit(), "index")) != e.BoxIndex {
			return errBoxBusy
		}
		err := dir.SetModified(lock, host.modified)
		e.BoxIndex = indexStamp(filepath.Join(e.boxGit(), lock))
		return err
	})
}

// stageOnHost leaves out new gitlinks: at one, a plain git status would obey
// the config of whatever repository the box has put there.
func (e *exchange) stageOnHost(ctx context.Context, host index, changes []restaging) error {
	var removals, additions strings.Builder
	var refused []string
	submodules := host.gitlinks()
	for _, change := range changes {
		fmt.Fprintf(&removals, "0 %s\t%s\x00", strings.Repeat("00", host.hashSize), change.path)
		for _, entry := range change.entries {
			switch mode := entry.mode(); {
			case mode == fileMode, mode == executableMode, mode == linkMode, mode == gitlinkMode && slices.Contains(submodules, change.path):
				fmt.Fprintf(&additions, "%o %s %d\t%s\x00", mode, entry.id(), entry.stage(), change.path)
			default:
				refused = append(refused, change.path)
			}
		}
	}
	// Git passes over paths that leave the tree or enter a .git.
	input := strings.NewReader(removals.String() + additions.String())
	if _, err := e.repo.git().Output(ctx, input, "update-index", "-z", "--index-info"); err != nil {
		return contention{err}
	}
	if len(refused) > 0 {
		e.Untold.add("the box added a nested repository, which stays out of your index until you have looked at it: %s", Some(refused))
	}
	return nil
}
