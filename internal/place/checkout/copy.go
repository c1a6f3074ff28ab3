package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/moby/patternmatcher"
	"golang.org/x/sys/unix"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

const (
	copyName     = "copy.json"
	manifestName = "manifest"
	// baselineName is the origin's index as it was copied.
	baselineName = "baseline"
)

// A Copy is a folder that we copied for a box to work in.
type Copy struct {
	store Store
	dir   string
	// Boxes are the folders of the boxes on it, whose work is to count as its own.
	Boxes []string `json:"-"`

	Version int      `json:"version"`
	Origin  string   `json:"origin"`
	Path    string   `json:"path"`
	Exclude []string `json:"exclude,omitempty"`
}

// A manifest has the marks that each path had, in the origin and in the copy,
// when the two last agreed. Paths in or below a .git are not in it.
type manifest map[string]marks

type marks struct{ origin, copy string }

const folderMark = "folder"

// markOf changes when a file does.
func markOf(stat *unix.Stat_t) string {
	if filetree.IsDir(stat) {
		return folderMark
	}
	return fmt.Sprintf("%x.%x.%x", stat.Ino, stat.Size, stat.Ctim.Nano())
}

func underGit(path string) bool { return strings.Contains(strings.ToLower("/"+path+"/"), "/.git/") }

func (c *Copy) saveManifest(m manifest) error {
	var data []byte
	for path, mark := range m {
		data = append(data, path+"\x00"+mark.origin+"\x00"+mark.copy+"\x00"...)
	}
	// The last field shows that the file is whole.
	path := filepath.Join(c.dir, manifestName)
	return state.WriteFileUnsynced(path, append(data, "end\x00"...))
}

func (c *Copy) loadManifest() (manifest, error) {
	data, _ := os.ReadFile(filepath.Join(c.dir, manifestName))
	all, m := fields(data), manifest{}
	for ; len(all) >= 3; all = all[3:] {
		m[all[0]] = marks{all[1], all[2]}
	}
	if len(all) != 1 || all[0] != "end" {
		return nil, fmt.Errorf("the record of what was copied to %s is missing or damaged: compare it with %s yourself", c.Path, c.Origin)
	}
	return m, nil
}

// OpenCopy loads the copy whose folder is dir.
func (s Store) OpenCopy(dir string) (*Copy, error) {
	c, err := state.ReadJSON[Copy](filepath.Join(dir, copyName))
	c.store, c.dir = s, dir
	c.Origin, c.Path = resolve(c.Origin), ResolveParents(c.Path)
	return &c, err
}

// PlanCopy checks that origin can be copied to somewhere below destination, if
// that is known, and changes nothing.
func (s Store) PlanCopy(origin, destination string, exclude []string) (*Copy, error) {
	if !isRealDir(origin) {
		return nil, fmt.Errorf("cannot copy %s, which is not a folder", origin)
	} else if destination != "" && state.Within(destination, origin) {
		return nil, errIntoItself(origin, destination)
	}
	c := &Copy{store: s, Version: recordVersion, Origin: origin, Exclude: exclude}
	_, err := Excluder(exclude)
	return c, err
}

func errIntoItself(origin, destination string) error {
	return fmt.Errorf("cannot copy %s into itself, at %s: copy a folder below it, or put the copy elsewhere", origin, destination)
}

// Excluder compiles patterns in the manner of .gitignore, without its
// exceptions: one with no slash inside matches a name at any depth.
func Excluder(patterns []string) (func(path string) bool, error) {
	if len(patterns) == 0 {
		return func(string) bool { return false }, nil
	}
	var anchored []string
	for _, pattern := range patterns {
		trimmed := strings.TrimSuffix(strings.TrimSpace(pattern), "/")
		if _, err := filepath.Match(trimmed, ""); err != nil || strings.HasPrefix(trimmed, "!") || !filepath.IsLocal(strings.TrimPrefix(trimmed, "/")) {
			return nil, fmt.Errorf(`exclude has the pattern %q: write a name or a path inside the copy, such as .env, "*.pem" or config/keys`, pattern)
		} else if !strings.Contains(trimmed, "/") {
			trimmed = "**/" + trimmed
		}
		anchored = append(anchored, strings.TrimPrefix(trimmed, "/"))
	}
	matcher, err := patternmatcher.New(anchored)
	if err != nil {
		return nil, fmt.Errorf("exclude: %w", err)
	}
	// The matcher compiles its patterns as it goes.
	var mutex sync.Mutex
	return func(path string) bool {
		mutex.Lock()
		defer mutex.Unlock()
		matches, err := matcher.MatchesOrParentMatches(path)
		return matches || err != nil
	}, nil
}

// Make makes a planned copy. After a failure, Retire removes what there is.
func (c *Copy) Make(ctx context.Context, site Site) (Notes, error) {
	m := manifest{}
	err := c.fill(ctx, site, c.Origin, func(path, original, duplicate string) { m[path] = marks{original, duplicate} })
	if err != nil {
		return nil, err
	}
	if err := c.keepBaseline(); err != nil {
		return nil, err
	}
	return c.exposed(ctx), c.saveManifest(m)
}

// fill copies source to the site, and calls note for one path at a time.
func (c *Copy) fill(ctx context.Context, site Site, source string, note func(path, original, duplicate string)) (err error) {
	if c.Path, err = vacant(site.Path); err != nil {
		return err
	} else if state.Within(c.Path, source) {
		return errIntoItself(source, c.Path)
	}
	excluded, err := Excluder(c.Exclude)
	if err != nil {
		return err
	}
	c.dir = site.Dir
	if err := errors.Join(os.MkdirAll(c.dir, state.DirMode), state.WriteJSONUnsynced(filepath.Join(c.dir, copyName), c)); err != nil {
		return err
	}
	var mutex sync.Mutex
	return filetree.Copier{
		Skip: func(path string) bool {
			// Patterns are about the user's files, not Git's.
			return source == c.Origin && (!underGit(filepath.Dir(path))) && excluded(path)
		},
		Copied: func(path string, original, duplicate *unix.Stat_t) {
			if underGit(path) {
				return
			}
			originalMark, duplicateMark := markOf(original), markOf(duplicate)
			mutex.Lock()
			defer mutex.Unlock()
			note(path, originalMark, duplicateMark)
		},
	}.Tree(ctx, source, c.Path)
}

// exposed warns of excluded files that the copied .git can give back.
func (c *Copy) exposed(ctx context.Context) (notes Notes) {
	if len(c.Exclude) == 0 || !isRealDir(filepath.Join(c.Path, ".git")) {
		return nil
	}
	excluded, _ := Excluder(c.Exclude)
	var tracked []string
	if r, err := c.store.find(ctx, c.Origin); err == nil {
		file, _ := r.index(ctx)
		for _, entry := range file.entries {
			if excluded(string(entry.path)) {
				tracked = append(tracked, string(entry.path))
			}
		}
	}
	if len(tracked) > 0 {
		notes.add("excluded, but tracked and so readable in the copy's Git history unless you exclude .git too: %s", Some(tracked))
	}
	return notes
}

// Fork makes a second copy with the same files, which lands on the same origin.
func (c *Copy) Fork(ctx context.Context, site Site) (Notes, error) {
	m, err := c.loadManifest()
	if err != nil {
		return nil, err
	}
	fork := *c
	if err := fork.fill(ctx, site, c.Path, func(path, original, duplicate string) {
		if mark, known := m[path]; known && mark.copy == original {
			m[path] = marks{mark.origin, duplicate}
		}
	}); err != nil {
		return nil, explainUnreadable(err)
	}
	if err := duplicate(filepath.Join(c.dir, baselineName), filepath.Join(fork.dir, baselineName)); err != nil {
		return nil, err
	}
	return nil, fork.saveManifest(m)
}

func (c *Copy) retire(ctx context.Context, keep bool) error {
	switch tree := filepath.Join(c.dir, treeName); {
	case !keep:
		return filetree.Remove(c.Path)
	case exists(tree), !exists(c.Path):
		return nil
	default:
		return filetree.Move(ctx, c.Path, tree)
	}
}

func (c *Copy) revive(ctx context.Context) error {
	tree := filepath.Join(c.dir, treeName)
	if !exists(tree) {
		return nil
	}
	if _, err := vacant(c.Path); err != nil {
		return err
	}
	return filetree.Move(ctx, tree, c.Path)
}

// explainUnreadable is for a failure, ours or git's, to read what a box wrote.
func explainUnreadable(err error) error {
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), "permission denied") {
		return err
	}
	return fmt.Errorf("%w\nin a box on this place, give that file back to the box's user with chown, or make it readable with chmod", err)
}
