// Package login keeps the logins that agents make in boxes, and carries them
// between those boxes.
//
// Each box has a copy of its own, since agents replace the file by a rename, which
// a mount of it would refuse, and a shared folder would let more than the login through.
// A refresh token often works only once, so a renewed one must reach the other boxes at once.
package login

import (
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// A Store has the kept logins, one file for each agent's name.
type Store struct{ Dir string }

// In returns the store of a user's state.
func In(stateDir string) Store { return Store{filepath.Join(stateDir, "logins")} }

func (s Store) path(name string) string { return filepath.Join(s.Dir, name+".login") }

func (s Store) lock(name string) (*state.Lock, error) {
	return state.LockFile(filepath.Join(s.Dir, name+".lock"))
}

// Has reports whether a login is kept for an agent.
func (s Store) Has(name string) bool {
	return !strings.Contains(name, "/") && filetree.Exists(s.path(name))
}

// Names lists the agents whose login is kept.
func (s Store) Names() (names []string) {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if name, isLogin := strings.CutSuffix(entry.Name(), ".login"); isLogin {
			names = append(names, name)
		}
	}
	return names
}

// Forget deletes an agent's login, and its copies in the boxes with these folders, running or not.
func (s Store) Forget(name string, boxFolders []string) error {
	if !s.Has(name) {
		kept := "none"
		if names := s.Names(); len(names) > 0 {
			kept = strings.Join(names, ", ")
		}
		return refusal.NotFound("no login is kept for %q (kept: %s)", name, kept)
	}
	lock, err := s.lock(name)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	if err := state.Remove(s.path(name)); err != nil {
		return err
	}
	for _, folder := range boxFolders {
		if l, err := state.ReadJSON[Loan](filepath.Join(folder, recordName)); err == nil && l.Name == name {
			_ = l.with(carrier.carry) // it fails where the folders are gone, or a box has put a link in the copy's way
		}
	}
	return nil
}
