// Package dircopy is the kind of place that is a plain copy of a folder. It needs
// no Git: a manifest of fingerprints shows which files have changed on either side.
package dircopy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/moby/patternmatcher"
	"golang.org/x/sys/unix"

	"paddock/internal/git/gitindex"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/warmtree"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

const (
	copyName     = "copy.json"
	manifestName = "manifest"
	// BaselineName is the origin's index as it was copied.
	BaselineName = "baseline"
)

// A Copy is a folder that we copied for a box to work in.
type Copy struct {
	store gitrepo.Store
	Dir   string `json:"-"`
	// Boxes are the folders of the boxes on it, whose work is to count as its own.
	Boxes []string `json:"-"`

	Version state.Version `json:"version"`
	Origin  string        `json:"origin"`
	Path    string        `json:"path"`
	Exclude []string      `json:"exclude,omitempty"`
	// Warm are the paths, sorted, that came from a warm state. Like excluded ones, they never land.
	Warm  []string        `json:"warm,omitempty"`
	Given *warmtree.Given `json:"given,omitempty"`
	// Start is where the copied repository stood, if the copy is one.
	Start gitrepo.Commits `json:"start,omitzero"`
}

// Open loads the copy whose folder is dir.
func Open(s gitrepo.Store, dir string) (*Copy, error) {
	c, err := state.ReadJSON[Copy](filepath.Join(dir, copyName))
	c.store, c.Dir = s, dir
	c.Origin, c.Path = state.RealPathOrSame(c.Origin), state.ResolveParents(c.Path)
	return &c, err
}

// Plan checks that origin can be copied to somewhere below destination, if
// that is known, and changes nothing.
func Plan(s gitrepo.Store, origin, destination string, exclude []string) (*Copy, error) {
	if !filetree.IsRealDir(origin) {
		return nil, fmt.Errorf("cannot copy %s, which is not a folder", origin)
	} else if destination != "" && state.Within(destination, origin) {
		return nil, errIntoItself(origin, destination)
	}
	c := &Copy{store: s, Origin: origin, Exclude: exclude}
	_, err := Excluder(exclude)
	return c, err
}

func errIntoItself(origin, destination string) error {
	return fmt.Errorf("cannot copy %s into itself, at %s: copy a folder below it, or put the copy elsewhere", origin, destination)
}

// Make makes a planned copy. After a failure, Retire removes what there is.
func (c *Copy) Make(ctx context.Context, layout place.Layout) (place.Notes, error) {
	if l, err := gitrepo.Locate(c.Origin); err == nil && l.GitDir == filepath.Join(c.Origin, ".git") {
		if origin, err := c.store.Open(ctx, l); err == nil {
			c.Start = origin.Commits(ctx)
		}
	}
	m := manifest{}
	note := func(path, original, duplicate string) { m[path] = fingerprints{original, duplicate} }
	if err := c.fillFromOrigin(ctx, layout, note); err != nil {
		return nil, err
	}
	if err := c.keepBaseline(); err != nil {
		return nil, err
	}
	return c.exposed(ctx), c.saveManifest(m)
}

// A noter is called with the fingerprints of each file and of its copy, for one path at a time.
type noter func(path, original, duplicate string)

// fillFromOrigin adds the layout's warm files if the origin is the top of a repository, as setup's tree was.
func (c *Copy) fillFromOrigin(ctx context.Context, layout place.Layout, note noter) error {
	if layout.Warm == "" || !filetree.Exists(filepath.Join(c.Origin, ".git")) {
		return c.fill(ctx, layout, c.Origin, filetree.Copier{}, note)
	}
	origin, err := c.store.Find(ctx, c.Origin)
	if err != nil {
		return err
	}
	warm, err := warmtree.Open(layout.Warm)
	if err != nil {
		return err
	}
	share, err := warm.ShareFor(ctx, origin)
	if err != nil {
		return err
	}
	c.Warm = share.Paths
	if err := c.fill(ctx, layout, c.Origin, filetree.Copier{Modified: share.TimeOf}, note); err != nil {
		return err
	}
	if err := share.Give(ctx, c.Path); err != nil {
		return err
	}
	if c.Given, err = warm.Given(); err != nil {
		return err
	}
	return c.save()
}

func (c *Copy) save() error { return state.WriteJSONUnsynced(filepath.Join(c.Dir, copyName), c) }

func (c *Copy) isWarm(path string) bool {
	_, found := slices.BinarySearch(c.Warm, path)
	return found
}

// OwnRepository opens the repository that the copy is, if it is one and no box can write its Git directory.
func (c *Copy) OwnRepository(ctx context.Context) (own gitrepo.Repo, found bool) {
	if !filetree.IsRealDir(filepath.Join(c.Path, ".git")) {
		return own, false
	}
	own, err := c.store.FindOwn(ctx, c.Path)
	return own, err == nil && own.Tree == c.Path && own.Common == filepath.Join(c.Path, ".git")
}

// NeverLands returns a test for the paths that are excluded, or came from a warm state.
func (c *Copy) NeverLands() (func(path string) bool, error) {
	excluded, err := Excluder(c.Exclude)
	return func(path string) bool { return c.isWarm(path) || excluded(path) }, err
}

// fill copies source to where the layout says.
func (c *Copy) fill(ctx context.Context, layout place.Layout, source string, copier filetree.Copier, note noter) (err error) {
	if c.Path, err = place.CheckVacant(layout.Path); err != nil {
		return err
	} else if state.Within(c.Path, source) {
		return errIntoItself(source, c.Path)
	}
	excluded, err := Excluder(c.Exclude)
	if err != nil {
		return err
	}
	c.Dir = layout.Dir
	if err := os.MkdirAll(c.Dir, state.DirMode); err != nil {
		return err
	}
	if err := c.save(); err != nil {
		return err
	}
	copier.Skip = func(path string) bool {
		// Patterns are about the user's files, not Git's.
		return source == c.Origin && (c.isWarm(path) || !gitrepo.UnderGit(filepath.Dir(path)) && excluded(path))
	}
	var mutex sync.Mutex
	copier.Copied = func(path string, original, duplicate *unix.Stat_t) {
		if gitrepo.UnderGit(path) {
			return
		}
		originalFingerprint, duplicateFingerprint := filetree.Fingerprint(original), filetree.Fingerprint(duplicate)
		mutex.Lock()
		defer mutex.Unlock()
		note(path, originalFingerprint, duplicateFingerprint)
	}
	return copier.Tree(ctx, source, c.Path)
}

// exposed warns of excluded files that the copied .git can give back.
func (c *Copy) exposed(ctx context.Context) (notes place.Notes) {
	if len(c.Exclude) == 0 || !filetree.IsRealDir(filepath.Join(c.Path, ".git")) {
		return nil
	}
	excluded, _ := Excluder(c.Exclude)
	var tracked []string
	if r, err := c.store.Find(ctx, c.Origin); err == nil {
		file, _ := r.Index(ctx)
		for _, entry := range file.Entries {
			if excluded(string(entry.Path)) {
				tracked = append(tracked, string(entry.Path))
			}
		}
	}
	if len(tracked) > 0 {
		notes.Add("excluded, but tracked and so readable in the copy's Git history unless you exclude .git too: %s", place.FirstFew(tracked))
	}
	return notes
}

// Fork makes a second copy with the same files, which lands on the same origin.
func (c *Copy) Fork(ctx context.Context, layout place.Layout) (place.Notes, error) {
	m, err := c.loadManifest()
	if err != nil {
		return nil, err
	}
	fork := *c
	if err := fork.fill(ctx, layout, c.Path, filetree.Copier{}, func(path, original, duplicate string) {
		if fingerprint, known := m[path]; known && fingerprint.copy == original {
			m[path] = fingerprints{fingerprint.origin, duplicate}
		}
	}); err != nil {
		return nil, place.ExplainUnreadable(err)
	}
	if err := gitindex.Duplicate(filepath.Join(c.Dir, BaselineName), filepath.Join(fork.Dir, BaselineName)); err != nil {
		return nil, err
	}
	return nil, fork.saveManifest(m)
}

func (c *Copy) Info() place.Info {
	return place.Info{Layout: place.Layout{Dir: c.Dir, Path: c.Path}, Origin: c.Origin}
}

func (c *Copy) Retire(ctx context.Context, keep bool) (place.Notes, error) {
	switch tree := filepath.Join(c.Dir, place.TreeName); {
	case !keep:
		return nil, filetree.Remove(c.Path)
	case filetree.Exists(tree), !filetree.Exists(c.Path):
		return nil, nil
	default:
		return nil, filetree.Move(ctx, c.Path, tree)
	}
}

func (c *Copy) Restore(ctx context.Context) (place.Notes, error) {
	tree := filepath.Join(c.Dir, place.TreeName)
	if !filetree.Exists(tree) {
		return nil, nil
	}
	if _, err := place.CheckVacant(c.Path); err != nil {
		return nil, err
	}
	return nil, filetree.Move(ctx, tree, c.Path)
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
