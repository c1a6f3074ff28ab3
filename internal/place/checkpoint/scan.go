package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
)

// A kind says what a checkpoint does with a file or folder.
type kind byte

const (
	saved      kind = 's'
	ignored    kind = 'i'
	nested     kind = 'n' // a repository of its own
	tooLarge   kind = 'l'
	unreadable kind = 'u'
	// gitEntry is a .git, which is never saved or written.
	gitEntry kind = 'g'
)

// An entry is a file or folder as a scan found it.
type entry struct {
	kind  kind
	stamp filestamp.Stamp
}

// entries are by their paths. That of a folder ends in a slash.
type entries map[string]entry

func isFolder(path string) bool { return strings.HasSuffix(path, "/") }

func nameOf(path string) string { return strings.TrimSuffix(path[len(parentOf(path)):], "/") }

// A scanner lists a tree, and asks its source only about the paths that are new.
type scanner struct {
	source source
	// known are the choices that still hold.
	known entries
	// unchanged are the folders to pass over.
	unchanged map[string]bool

	mutex   sync.Mutex
	found   entries
	folders map[string]filestamp.Stamp
	unknown []string
	// rulesChanged says that the known choices may be wrong.
	rulesChanged bool
}

// errRulesChanged means that a scan must be made again, with nothing known.
var errRulesChanged = errors.New("the rules of what to save have changed")

// scan lists the tree at root, apart from the unchanged folders. The known entries are from an earlier scan.
func scan(ctx context.Context, root *filetree.Dir, from source, known entries, unchanged map[string]bool) (*scanner, error) {
	s := &scanner{source: from, known: known, unchanged: unchanged, found: make(entries, len(known)), folders: map[string]filestamp.Stamp{}}
	// Opened anew, since a folder can be read only once.
	if err := root.In(".", s.walk); err != nil {
		return nil, err
	}
	if known != nil && (s.rulesChanged || s.lostRule()) {
		return nil, errRulesChanged
	}
	// One level of new folders at a time, so that an ignored one is never read.
	for len(s.unknown) > 0 {
		paths := s.unknown
		s.unknown = nil
		kinds, err := from.choose(ctx, paths)
		if err != nil {
			return nil, err
		}
		var folders []string
		for i, path := range paths {
			found := entry{kinds[i], s.found[path].stamp}
			if found.kind == ignored && !from.isRule(nameOf(path)) {
				found.stamp = filestamp.Stamp{}
			}
			s.found[path] = found
			if isFolder(path) && kinds[i] == saved {
				folders = append(folders, strings.TrimSuffix(path, "/"))
			}
		}
		// What is new below a new folder was not there to change an earlier choice.
		if err := s.enter(root, folders); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *scanner) lostRule() bool {
	for path := range s.known {
		if s.source.isRule(nameOf(path)) {
			if _, found := s.found[path]; !found {
				return true
			}
		}
	}
	return false
}

func (s *scanner) walk(dir *filetree.Dir) error {
	if s.unchanged[dir.Path] {
		return nil
	}
	// Before the reading, so that a name which comes meanwhile changes the stamp.
	stat, err := dir.Stat("")
	if err != nil {
		return err
	}
	s.mutex.Lock()
	s.folders[dir.Path] = filestamp.Of(&stat)
	s.mutex.Unlock()
	names, err := dir.Read()
	if err != nil {
		return err
	}
	var folders []string
	for _, name := range names {
		path, now, present, err := s.look(dir, name)
		if err != nil {
			return err
		}
		if !present {
			continue
		}
		s.add(path, name.Name, now)
		if name.IsDir && now.kind == saved && !s.unchanged[path] {
			folders = append(folders, name.Name)
		}
	}
	return s.enter(dir, folders)
}

// look describes one name of a folder. Its kind is zero if the source must be asked.
func (s *scanner) look(dir *filetree.Dir, name filetree.Entry) (path string, now entry, present bool, err error) {
	path = dir.Path + name.Name
	if name.IsDir {
		path += "/"
	}
	switch s.known[path].kind {
	case saved, tooLarge:
		now.kind = saved
	case ignored:
		now.kind = ignored
	}
	if isGitEntry(name.Name) {
		return path, entry{kind: gitEntry}, true, nil
	}
	if name.IsDir || (now.kind == ignored && !s.source.isRule(name.Name)) {
		return path, now, true, nil
	}
	stat, err := dir.Stat(name.Name)
	now.stamp = filestamp.Of(&stat)
	switch {
	case errors.Is(err, fs.ErrPermission):
		now.kind = unreadable
	case err != nil:
		return path, now, false, nil //nolint:nilerr // it was deleted since the folder was read
	case filetree.IsLink(&stat) && strings.EqualFold(name.Name, ".gitmodules"):
		now.kind = unreadable // Git refuses to store this one link
	case filetree.IsRegular(&stat), filetree.IsLink(&stat):
	case s.source.isRule(name.Name):
		return path, now, false, fmt.Errorf("%s is not a plain file, and Git would wait on it for ever: delete it", path)
	default:
		return path, now, false, nil // a pipe or a socket
	}
	return path, now, true, nil
}

func (s *scanner) add(path, name string, now entry) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.found[path] = now
	if now.kind == 0 {
		s.unknown = append(s.unknown, path)
	}
	if s.source.isRule(name) {
		before, known := s.known[path]
		s.rulesChanged = s.rulesChanged || !known || before.stamp != now.stamp
	}
}

// enter walks folders below dir, and marks those that cannot be opened.
func (s *scanner) enter(dir *filetree.Dir, folders []string) error {
	var failure error
	cannotOpen := dir.Each(folders, func(sub *filetree.Dir) error {
		if err := s.walk(sub); err != nil {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			failure = err
		}
		return nil
	})
	if cannotOpen == nil {
		return failure
	}
	for _, name := range folders {
		if err := dir.In(name, func(*filetree.Dir) error { return nil }); err != nil && !filetree.Absent(err) {
			s.mutex.Lock()
			s.found[dir.Path+name+"/"] = entry{kind: unreadable}
			s.mutex.Unlock()
		}
	}
	return failure
}
