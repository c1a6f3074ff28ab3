package checkout

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/state"
)

const shareName = "share.json"

// A share is the record of what one box can write.
type share struct {
	Version int    `json:"version"`
	Store   string `json:"store"`
	Box     string `json:"box"`
	Since   int64  `json:"since"`
	// Sources are the writable folders. Those in Deep were searched.
	Sources []string `json:"sources"`
	Deep    []string `json:"deep"`
	// Covered has the trees whose .git the box cannot reach, each with that
	// entry's identity. A cover falls off when the user replaces the entry.
	Covered  map[string]string `json:"covered"`
	Privates []string          `json:"privates"`
}

func (s share) covers(tree string) bool {
	// JSON has replaced the bytes that are not UTF-8.
	identity, known := s.Covered[string([]rune(tree))]
	return known && identity == identityOf(tree)
}

// isCover reports whether a .git is one that the box cannot reach, wherever the
// user has moved it since. One that has just gone counts too.
func (s share) isCover(dotGit string) bool {
	identity := portable.Identity(dotGit)
	return !exists(dotGit) || slices.Contains(slices.Collect(maps.Values(s.Covered)), identity)
}

// hides reports whether a folder lies in a covered .git.
func (s share) hides(dir string) bool {
	for tree := range s.Covered {
		if state.Within(dir, filepath.Join(tree, ".git")) && s.covers(tree) {
			return true
		}
	}
	return false
}

// writers lists the shares of boxes that have not been cleaned up after.
func (s Store) writers() (shares []share) {
	nodes := filepath.Join(s.Dir, "nodes")
	entries, _ := os.ReadDir(nodes)
	for _, entry := range entries {
		if record, err := state.ReadJSON[share](filepath.Join(nodes, entry.Name(), DirName, shareName)); err == nil {
			shares = append(shares, record)
		}
	}
	return shares
}

// writerOf names a box that can write a repository's Git directory, if any.
func (s Store) writerOf(l location) string {
	for _, record := range s.writers() {
		for _, dir := range []string{l.GitDir, l.Common} {
			if slices.ContainsFunc(record.Sources, func(source string) bool { return state.Within(dir, source) }) && !record.hides(dir) {
				return record.Box
			}
		}
	}
	return ""
}

// IsShared reports whether a box's folder still awaits Unshare.
func IsShared(dir string) bool { return exists(filepath.Join(dir, shareName)) }

// catchUp syncs a private directory whose lock the caller holds.
func (s Store) catchUp(ctx context.Context, dir string) Notes {
	p, err := loadPrivate(dir)
	if err != nil {
		return Notes{err.Error()}
	}
	notes, err := s.syncAndTell(ctx, p)
	if err != nil {
		notes.add("%v", err)
	}
	return notes
}

func (s Store) syncAndTell(ctx context.Context, p *private) (Notes, error) {
	changed, err := s.sync(ctx, p)
	notes := p.Untold
	if p.Untold = nil; changed || len(notes) > 0 {
		err = errors.Join(err, p.save())
	}
	return notes, err
}

func eachPrivate(dir string, do func(*private) error) (share, error) {
	record, err := state.ReadJSON[share](filepath.Join(dir, shareName))
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	// Submodules first, so that a commit is there before the gitlink to it.
	for _, path := range slices.Backward(record.Privates) {
		if failure := withPrivate(path, do); exists(path) {
			err = errors.Join(err, failure)
		}
	}
	return record, err
}

// Sync carries Git work between a box and the repositories that it shares.
func (s Store) Sync(ctx context.Context, dir string) (notes Notes, err error) {
	_, err = eachPrivate(dir, func(p *private) error {
		told, err := s.syncAndTell(ctx, p)
		notes = append(notes, told...)
		return err
	})
	return notes, err
}

// Watch syncs and guards a running box in the background; an empty dir needs
// neither. Polling for Git work is a few stat calls.
func Watch(dir string) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	if dir == "" {
		return stop
	}
	go Guard(ctx, dir)
	// A change is carried once it has rested, and tried once.
	seen, tried := map[string]string{}, map[string]string{}
	poll := func(p *private) error {
		stamp, before := p.stamp(), seen[p.dir]
		if seen[p.dir] = stamp; stamp == "" || stamp != before || stamp == p.Stamp || stamp == tried[p.dir] {
			return nil
		}
		tried[p.dir] = stamp
		record, err := state.ReadJSON[share](filepath.Join(dir, shareName))
		if err == nil {
			_, err = Store{record.Store}.sync(context.Background(), p)
		}
		return errors.Join(err, p.save())
	}
	go func() {
		for pause(ctx, 500*time.Millisecond) {
			_, _ = eachPrivate(dir, poll)
		}
	}()
	return stop
}

// CarryLast syncs what a box that has just ended did since Watch last looked. What
// fails is left for the next Sync or Unshare, which report it.
func CarryLast(dir string) {
	if dir == "" {
		return
	}
	record, err := state.ReadJSON[share](filepath.Join(dir, shareName))
	if err != nil {
		return
	}
	_, _ = eachPrivate(dir, func(p *private) error {
		if stamp := p.stamp(); stamp == "" || stamp == p.Stamp {
			return nil
		}
		_, err := Store{record.Store}.sync(context.Background(), p)
		return errors.Join(err, p.save())
	})
}

// Unshare ends a stopped box's share: it carries the last work over, keeps
// whatever else the box committed, and disarms the repositories that it made.
// After an error, dir may hold the only copy of some commits.
func (s Store) Unshare(ctx context.Context, dir string) (notes Notes, err error) {
	record, err := eachPrivate(dir, func(p *private) error {
		lasting := !state.Within(p.dir, dir)
		changed, err := s.sync(ctx, p)
		if err == nil && !lasting {
			err = s.closeLive(ctx, p)
		}
		notes, changed, p.Untold = append(notes, p.Untold...), changed || p.Untold != nil, nil
		if changed && (lasting || err != nil) {
			err = errors.Join(err, p.save())
		}
		if err != nil && lasting {
			notes.add("%v", err)
			return nil
		}
		return err
	})
	if record.Version == 0 && err == nil {
		return notes, nil
	}
	// A guard may be in the middle of a round.
	if lock, err := state.LockDir(dir); err == nil {
		defer lock.Unlock()
	}
	if err := errors.Join(err, s.disarmNew(ctx, dir, record, &notes)); err != nil {
		return notes, err
	}
	if err := os.Remove(filepath.Join(dir, shareName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return notes, err
	}
	return notes, filetree.Remove(dir)
}

func identityOf(tree string) string { return portable.Identity(filepath.Join(tree, ".git")) }
