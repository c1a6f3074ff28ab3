package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"paddock/internal/sys/state"
)

// markerName is the file in a worktree's Git directory that names its folder.
const markerName = "dabs"

// ResolveParents resolves the links that lead to a place, as they stand now. The
// last name is left alone, so a link that has replaced the place is not followed.
func ResolveParents(path string) string {
	if path == "" {
		return ""
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// resolve returns a path free of links, or as it is if they cannot be read.
func resolve(path string) string {
	if path == "" {
		return ""
	}
	resolved, err := state.RealPath(path)
	if err != nil {
		return path
	}
	return resolved
}

// resolved is where a recorded location is now. Any folder on the way may have
// been moved since, with a link left behind.
func (l location) resolved() location {
	return location{ResolveParents(l.Tree), resolve(l.GitDir), resolve(l.Common)}
}

// loadWorktree reads a record, and resolves its paths, so that all other code
// can compare them as text.
func (s Store) loadWorktree(dir string) (*Worktree, error) {
	w, err := state.ReadJSON[Worktree](filepath.Join(dir, worktreeName))
	w.store, w.dir = s, dir
	w.recorded, w.recordedOrigin = w.location, w.Origin
	w.location, w.Origin = w.resolved(), resolve(w.Origin)
	return &w, err
}

// save need not wait for the disk, as OpenWorktree can do without the record.
func (w *Worktree) save() error {
	if err := os.MkdirAll(w.dir, state.DirMode); err != nil {
		return err
	}
	// The paths stay as they were written, so that their links may change again.
	record := *w
	if w.recorded.resolved() == w.location {
		record.location = w.recorded
	}
	if resolve(w.recordedOrigin) == w.Origin {
		record.Origin = w.recordedOrigin
	}
	return state.WriteJSONUnsynced(w.path(worktreeName), record)
}

func (w *Worktree) mark() error {
	return os.WriteFile(filepath.Join(w.GitDir, markerName), []byte(w.dir+"\n"), 0o644)
}

// errNotOurs means that nothing suggests that we cut a checkout.
var errNotOurs = errors.New("dabs did not cut this checkout")

// worktreeAt returns our worktree at a location. Any error but errNotOurs means
// that it looks like one of ours, and cannot be matched to its record.
func (s Store) worktreeAt(l location) (*Worktree, error) {
	marker := filepath.Join(l.GitDir, markerName)
	if _, err := os.Lstat(marker); l.GitDir == l.Common || errors.Is(err, fs.ErrNotExist) {
		return s.unmarkedWorktreeAt(l)
	}
	w, err := s.loadWorktree(resolve(readLine(marker)))
	switch {
	case err != nil:
		return nil, fmt.Errorf("dabs cut %s, but cannot read its record: run dabs worktrees diff with its name to mend that, or delete %s to make the checkout your own", l.Tree, marker)
	case w.location != l:
		return nil, fmt.Errorf("%s is the worktree %s, which belongs at %s: move it back with git worktree move", l.Tree, w.Node, w.Tree)
	}
	return w, nil
}

// unmarkedWorktreeAt tries the node that the Git directory is named after,
// since a power cut or a tidy user can take the marker.
func (s Store) unmarkedWorktreeAt(l location) (*Worktree, error) {
	if l.GitDir == l.Common {
		return nil, errNotOurs
	}
	w, err := s.loadWorktree(filepath.Join(s.Dir, "nodes", filepath.Base(l.GitDir), DirName))
	if err != nil || w.location != l {
		return nil, errNotOurs
	}
	return w, nil
}

// NodeAround names the node of our worktree that holds dir, if there is one.
func (s Store) NodeAround(dir string) string {
	tree, ok := RepoRoot(dir)
	if !ok || isRealDir(filepath.Join(tree, ".git")) {
		return ""
	}
	l, err := locate(tree)
	if err != nil {
		return ""
	}
	w, err := s.worktreeAt(l)
	if err != nil {
		return ""
	}
	return w.Node
}

// checkMatch makes sure that a box on the worktree will be known for one, and so
// may move only its branch.
func (w *Worktree) checkMatch() error {
	l, err := locate(w.Tree)
	if err != nil || l != w.location || !l.registered() {
		return fmt.Errorf("the checkout of %s and its repository no longer name each other, so no box can be held to its branch: run git worktree repair %s in %s",
			w.Node, w.Tree, w.Origin)
	}
	if resolve(readLine(filepath.Join(w.GitDir, markerName))) == w.dir {
		return nil
	}
	return w.mark()
}
