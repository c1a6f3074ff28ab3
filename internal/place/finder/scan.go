package finder

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// A scan is what a walk through a whole tree met, ignored folders included.
// Paths are from its root, which is ".".
type scan struct {
	// clones have a .git folder, and bare ones are laid out like one.
	clones, bare []string
	// pointers has the folders with a .git file, and the path in that file.
	pointers   map[string]string
	unreadable []string

	untouched []string
	mutex     sync.Mutex
}

// scanTree reads every folder. It has no cache or limit and skips no dependencies,
// since it serves as proof that nothing else is there.
func scanTree(root string, folders, untouched []string) *scan {
	s := &scan{pointers: map[string]string{}, untouched: untouched}
	err := filetree.Walk(root, func(top *filetree.Dir) error { return s.enter(top, folders) })
	if err != nil {
		s.unreadable = append(s.unreadable, ".")
	}
	slices.Sort(s.clones)
	slices.Sort(s.bare)
	slices.Sort(s.unreadable)
	return s
}

func (s *scan) note(list *[]string, path string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	*list = append(*list, filepath.Clean(path))
}

func (s *scan) visit(dir *filetree.Dir) error {
	if slices.Contains(s.untouched, strings.TrimSuffix(dir.Path, "/")) {
		return nil
	}
	entries, err := dir.Read()
	// A folder may be listed and yet be closed to entering.
	if _, closed := dir.Stat("."); err != nil || errors.Is(closed, fs.ErrPermission) {
		s.note(&s.unreadable, dir.Path)
		return nil
	}
	if isGitDir(entries) {
		s.note(&s.bare, dir.Path)
		return nil
	}
	var folders []string
	for _, entry := range entries {
		// Disarming renames a .git that Git must not follow.
		isDotGit := entry.Name == ".git" || (strings.HasPrefix(entry.Name, ".git.") && strings.HasSuffix(entry.Name, gitrepo.AsideSuffix))
		switch {
		case isDotGit && entry.IsDir:
			s.note(&s.clones, dir.Path+entry.Name)
		case isDotGit:
			s.readPointer(dir, entry.Name)
		case entry.IsDir:
			folders = append(folders, entry.Name)
		}
	}
	return s.enter(dir, folders)
}

// enter visits subfolders, and names those that cannot be opened.
func (s *scan) enter(dir *filetree.Dir, folders []string) error {
	if dir.Each(folders, s.visit) == nil {
		return nil
	}
	for _, name := range folders {
		sub, err := dir.Sub(name)
		if err == nil {
			sub.Close()
		} else if !errors.Is(err, fs.ErrNotExist) {
			s.note(&s.unreadable, dir.Path+name)
		}
	}
	return nil
}

func (s *scan) readPointer(dir *filetree.Dir, name string) {
	data, _, err := dir.ReadFile(name, gitrepo.LargestRef)
	if err != nil {
		s.note(&s.unreadable, dir.Path+name)
		return
	}
	// Some tools leave an empty .git, to keep Git from looking further up.
	if target, isPointer := strings.CutPrefix(strings.TrimSpace(string(data)), "gitdir: "); isPointer {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.pointers[filepath.Clean(dir.Path)] = target
	}
}

func isGitDir(entries []filetree.Entry) bool {
	return slices.Contains(entries, filetree.Entry{Name: "HEAD"}) &&
		slices.Contains(entries, filetree.Entry{Name: "objects", IsDir: true}) &&
		slices.Contains(entries, filetree.Entry{Name: "refs", IsDir: true})
}
