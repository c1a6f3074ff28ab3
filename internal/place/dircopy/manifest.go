package dircopy

import (
	"fmt"
	"os"
	"path/filepath"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A manifest has the fingerprints that each path had, in the origin and in the copy,
// when the two last agreed. Paths in or below a .git are not in it.
type manifest map[string]fingerprints

type fingerprints struct{ origin, copy string }

func (c *Copy) saveManifest(m manifest) error {
	var data []byte
	for path, fingerprint := range m {
		data = append(data, path+"\x00"+fingerprint.origin+"\x00"+fingerprint.copy+"\x00"...)
	}
	// The last field shows that the file is whole.
	path := filepath.Join(c.Dir, manifestName)
	return state.WriteFileUnsynced(path, append(data, "end\x00"...))
}

func (c *Copy) loadManifest() (manifest, error) {
	data, _ := os.ReadFile(filepath.Join(c.Dir, manifestName))
	all, m := git.SplitFields(data), manifest{}
	for ; len(all) >= 3; all = all[3:] {
		m[all[0]] = fingerprints{all[1], all[2]}
	}
	if len(all) != 1 || all[0] != "end" {
		return nil, fmt.Errorf("the record of what was copied to %s is missing or damaged: compare it with %s yourself", c.Path, c.Origin)
	}
	return m, nil
}

// NoteLanded records that the copy and its origin agree again.
func (d *Snapshot) NoteLanded() error {
	err := filetree.Walk(d.Origin, func(origin *filetree.Dir) error {
		for path, fingerprint := range d.Changed {
			if fingerprint == "" {
				delete(d.known, path)
			} else {
				d.known[path] = fingerprints{filetree.FingerprintAt(origin, path), fingerprint}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := d.saveManifest(d.known); err != nil {
		return err
	}
	return filetree.SyncFilesystems(d.Origin, d.Dir)
}

// RefreshFingerprints records the present fingerprint of each file of the origin for which
// unchanged returns true, given the fingerprint that is on record.
func (c *Copy) RefreshFingerprints(unchanged func(origin *filetree.Dir, path, recorded string) bool) error {
	known, err := c.loadManifest()
	if err != nil {
		return nil //nolint:nilerr // the next snapshot reports the damage
	}
	_ = filetree.Walk(c.Origin, func(origin *filetree.Dir) error {
		for path, recorded := range known {
			if unchanged(origin, path, recorded.origin) {
				known[path] = fingerprints{filetree.FingerprintAt(origin, path), recorded.copy}
			}
		}
		return nil
	})
	return c.saveManifest(known)
}

// IsAsCopied reports whether the origin's fingerprint at a path is the one on record.
func (d *Snapshot) IsAsCopied(path, fingerprint string) bool {
	return fingerprint == d.known[path].origin
}
