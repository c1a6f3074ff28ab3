// Package trust remembers what a person has allowed someone else's
// configuration to reach, and notices when a box could have given a recipe more
// network than it had.
package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Request is everything that one subject asks for beyond its own project.
type Request struct {
	// Subject says who asks, such as a recipe of a file.
	Subject string `json:"subject"`
	// Grants are sentences for a person. What they leave out is not compared.
	Grants []string `json:"grants"`
}

type approval struct {
	Version state.Version `json:"version"`
	Request
}

// A Store is a folder of approvals. Its subfolder network has what Widening needs.
type Store struct{ Dir string }

func (s Store) path(subject string) string { return filepath.Join(s.Dir, nameFor(subject)) }

// nameFor is the file name of the record of a subject, a scope or a period's owner.
func nameFor(key string) string { return Digest([]byte(key)) + ".json" }

// Digest is the hash that the store's records use.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// Approved reports whether a person has allowed every grant.
func (s Store) Approved(request Request) bool {
	if len(request.Grants) == 0 {
		return true
	}
	given, err := state.ReadJSON[approval](s.path(request.Subject))
	return err == nil && !slices.ContainsFunc(request.Grants, func(grant string) bool { return !slices.Contains(given.Grants, grant) })
}

// Approve allows the request, in place of what its subject had before.
func (s Store) Approve(request Request) error {
	return state.WriteJSON(s.path(request.Subject), approval{Request: request})
}

// ApproveMore allows the request beside what its subject had before.
func (s Store) ApproveMore(request Request) error {
	lock, err := s.lock()
	if err != nil {
		return err
	}
	defer lock.Unlock()
	given, _ := state.ReadJSON[approval](s.path(request.Subject)) // a damaged one allows nothing
	request.Grants = slices.Compact(slices.Sorted(slices.Values(slices.Concat(given.Grants, request.Grants))))
	return s.Approve(request)
}

// Revoke forgets a subject's approval, and reports whether there was one.
func (s Store) Revoke(subject string) (bool, error) {
	if !filetree.Exists(s.path(subject)) {
		return false, nil
	}
	return true, state.Remove(s.path(subject))
}

// RevokeAll forgets every approval, and reports whether there was one.
func (s Store) RevokeAll() (revoked bool, err error) {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		if err := state.Remove(filepath.Join(s.Dir, entry.Name())); err != nil {
			return revoked, err
		}
		revoked = true
	}
	return revoked, nil
}

// In returns the store of a user's state.
func In(stateDir string) Store { return Store{Dir: filepath.Join(stateDir, "trust")} }
