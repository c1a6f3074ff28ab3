package checkout

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/filetree"
	"paddock/internal/state"
)

// A spare is a cleaned tree that an earlier worktree gave back, with its
// baseline and terms. Bringing it up to date beats writing every file.
const (
	sparesName = "spares"
	treeName   = "tree"
	termsName  = "terms"
)

func (s Store) sparePath(common string) string {
	return filepath.Join(s.Dir, sparesName, keyOf(common))
}

// takeSpare moves the repository's spare, if it fits, into the empty tree. It
// returns the spare's index, and whether that is already Start's, whole.
func (w *Worktree) takeSpare(tree string, hashSize int) (reused *index, current bool, err error) {
	spare := w.path("spare")
	if os.Rename(w.store.sparePath(w.Common), spare) != nil {
		return nil, false, nil
	}
	defer discard(spare)
	files := filepath.Join(spare, treeName)
	terms, commit, _ := strings.Cut(readLine(filepath.Join(spare, termsName)), " ")
	file, err := readIndex(filepath.Join(spare, baselineName), hashSize)
	if err != nil || file.data == nil || terms != w.Terms {
		return nil, false, nil
	}
	// Some program of the user's may have had a folder of it open.
	found, err := takeInventory(files, file, w.DirMode)
	if err != nil || removeEach(files, found.foreign) != nil || unix.Rename(files, tree) != nil {
		return nil, false, nil
	}
	if commit == w.Start && len(found.missing) == 0 {
		return &file.index, true, os.Rename(filepath.Join(spare, baselineName), w.path(baselineName))
	}
	return &file.index, false, writeIndex(w.path(baselineName), file.data, soon())
}

// giveSpare offers a tree that holds nothing but its baseline, and deletes it
// if the repository has a spare already.
func (w *Worktree) giveSpare(husk string, hashSize int) error {
	target, spare := w.store.sparePath(w.Common), w.path("spare")
	if w.Terms != "" && exists(w.path(baselineName)) && !exists(target) && w.makeSpare(husk, spare, hashSize) == nil && os.MkdirAll(filepath.Dir(target), state.DirMode) == nil {
		_ = unix.Rename(spare, target)
	}
	return errors.Join(filetree.Remove(spare), filetree.Remove(husk), filetree.Remove(w.path(baselineName)))
}

// makeSpare leaves the top folder behind: a shell that is still in it must not
// find itself in another worktree.
func (w *Worktree) makeSpare(husk, spare string, hashSize int) error {
	file, err := readIndex(w.path(baselineName), hashSize)
	if err := errors.Join(err, filetree.Remove(spare)); err != nil {
		return err
	}
	files := filepath.Join(spare, treeName)
	if err := filetree.Between(husk, files, func(from, to *filetree.Dir) error {
		entries, err := from.Read()
		for _, entry := range entries {
			if err == nil && entry.Name != ".git" {
				err = from.Rename(entry.Name, to, entry.Name)
			}
		}
		// Moving a file has changed its change time, and nothing else.
		for _, entry := range file.entries {
			if bytes.IndexByte(entry.path, '/') < 0 {
				stat, _ := to.Stat(string(entry.path))
				entry.setChanged(stat.Ctim)
			}
		}
		return err
	}); err != nil {
		return err
	}
	return errors.Join(unix.Chmod(files, w.DirMode&^unix.S_IFMT),
		os.WriteFile(filepath.Join(spare, baselineName), file.encode(), 0o644),
		os.WriteFile(filepath.Join(spare, termsName), []byte(w.Terms+" "+w.Start), state.FileMode))
}
