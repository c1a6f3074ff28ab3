package infer

import (
	"context"
	"path"
	"path/filepath"

	"paddock/internal/box/warm/seeds"
	"paddock/internal/driver"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// seedsInBox is where the scripts look for seeds. See steps/common.sh.
const seedsInBox = "/.dabs-seeds"

// Seeds are what the setup box gets of the user's download caches.
type Seeds struct {
	// Mounts are read-only, and for the setup box alone.
	Mounts []driver.Mount
	// Steps come before the setup's own. They are no part of a state's key.
	Steps []Step
}

// Seeds copies what the lock files name from the user's caches into the empty folder dir.
// It is slow, so it is for a setup that is about to run, be that written or inferred.
//
// The files that read returns decide what leaves the user's home. They must be those of a commit that has landed.
func (s Setup) Seeds(ctx context.Context, read func(path string) ([]byte, error), dir string) (Seeds, error) {
	dir = filepath.Join(state.RealPathOrSame(dir), "found")
	for _, p := range s.projects {
		if err := seeds.Copy(ctx, seeds.Project{Manager: p.manager, File: p.file, Read: p.reader(read)}, dir); err != nil {
			return Seeds{}, err
		}
	}
	if !filetree.Exists(dir) {
		return Seeds{}, nil
	}
	return Seeds{
		Mounts: []driver.Mount{{Source: dir, Target: seedsInBox, ReadOnly: true, Internal: true}},
		Steps:  []Step{{Name: "taking downloads from your caches", Argv: scriptCommand("seeds", ".", "")}},
	}, nil
}

// reader reads by paths from the project's folder. It gives nothing for what is no file of the commit.
func (p project) reader(read func(path string) ([]byte, error)) func(name string) []byte {
	return func(name string) []byte {
		name = path.Join(p.dir, name)
		if !filepath.IsLocal(name) {
			return nil
		}
		content, _ := read(name) // a project has few of the files that it could have
		return content
	}
}
