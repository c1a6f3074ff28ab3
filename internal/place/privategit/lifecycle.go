// Package privategit keeps a box away from the user's Git directories. At each
// .git, the box gets a private Git directory that borrows the user's objects.
// Syncing carries its commits, refs and index over as checked data, and the
// user's back.
//
// [Begin] works out the mounts before a boot, [Watch] and [Sync] sync while the
// box runs, and [End] follows its stop. A worktree keeps one private Git
// directory for all its boxes, which may move only its branch. A live mount,
// which is the user's own checkout, gets one that ends with the box.
package privategit

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"paddock/internal/place"
	"paddock/internal/place/access"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/guard"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// InSync reports whether Sync would find nothing to carry for a box's folder.
func InSync(dir string) bool {
	inSync := true
	_, err := eachDir(dir, func(p *Dir) error {
		stamp := p.stamp()
		inSync = inSync && stamp != "" && stamp == p.Stamp
		return nil
	})
	return inSync && err == nil
}

// syncAndTell syncs, and returns its notes with those of syncs that nobody watched.
func (p *Dir) syncAndTell(ctx context.Context, s gitrepo.Store) (place.Notes, error) {
	changed, err := p.sync(ctx, s)
	var notes place.Notes
	if !s.IsUnwatched {
		notes, p.Pending = p.Pending, nil
	}
	if changed || len(notes) > 0 {
		saveErr := p.save()
		err = errors.Join(err, saveErr)
	}
	return notes, err
}

func eachDir(dir string, do func(*Dir) error) (access.Record, error) {
	record, err := access.Read(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	// Submodules first, so that a commit is there before the gitlink to it.
	for _, path := range slices.Backward(record.Privates) {
		if failure := withDir(path, do); filetree.Exists(path) {
			err = errors.Join(err, failure)
		}
	}
	return record, err
}

// Sync carries Git work between a box and the repositories that it shares.
func Sync(ctx context.Context, s gitrepo.Store, dir string) (notes place.Notes, err error) {
	_, err = eachDir(dir, func(p *Dir) error {
		told, err := p.syncAndTell(ctx, s)
		notes = append(notes, told...)
		return err
	})
	return notes, err
}

// Watch syncs and guards a running box in the background. Polling for Git work
// takes a few stat calls.
func Watch(dir string) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go guard.Run(ctx, dir)
	// A change is synced once two polls have seen the same stamp, and only once even if that fails.
	seen, tried := map[string]string{}, map[string]string{}
	poll := func(p *Dir) error {
		stamp, before := p.stamp(), seen[p.folder]
		seen[p.folder] = stamp
		if stamp == "" || stamp != before || stamp == p.Stamp || stamp == tried[p.folder] {
			return nil
		}
		tried[p.folder] = stamp
		return p.syncUnwatched(dir)
	}
	go func() {
		for guard.Pause(ctx, 500*time.Millisecond) {
			_, _ = eachDir(dir, poll)
		}
	}()
	return stop
}

// SyncLast syncs what a box that has just ended did since Watch last looked. What
// fails is left for the next Sync or End, which report it.
func SyncLast(dir string) {
	_, _ = eachDir(dir, func(p *Dir) error {
		if stamp := p.stamp(); stamp == "" || stamp == p.Stamp {
			return nil
		}
		return p.syncUnwatched(dir)
	})
}

// syncUnwatched syncs for the box whose folder is dir. Its notes are saved for
// the next command to tell.
func (p *Dir) syncUnwatched(dir string) error {
	record, err := access.Read(dir)
	if err != nil {
		return err
	}
	_, err = p.sync(context.Background(), gitrepo.Store{Dir: record.Store})
	saveErr := p.save()
	return errors.Join(err, saveErr)
}

// syncLocked syncs a private Git directory whose lock the caller holds. It returns
// the tree's path as it was when that directory was made.
func syncLocked(ctx context.Context, s gitrepo.Store, dir string) (tree string, notes place.Notes) {
	p, err := load(dir)
	if err != nil {
		return "", place.Notes{err.Error()}
	}
	notes, err = p.syncAndTell(ctx, s)
	if err != nil {
		notes.Add("%v", err)
	}
	return p.Tree, notes
}

// End finishes with a box that has stopped: it carries the last work over, keeps
// whatever else the box committed, and disarms the repositories that it made.
// After an error, dir may hold the only copy of some commits.
func End(ctx context.Context, s gitrepo.Store, dir string) (notes place.Notes, err error) {
	record, err := eachDir(dir, func(p *Dir) error {
		lasting := !state.Within(p.folder, dir)
		changed, err := p.sync(ctx, s)
		if err == nil && !lasting {
			err = p.closeLive(ctx, s)
		}
		notes = append(notes, p.Pending...)
		changed = changed || p.Pending != nil
		p.Pending = nil
		if changed && (lasting || err != nil) {
			saveErr := p.save()
			err = errors.Join(err, saveErr)
		}
		if err != nil && lasting {
			notes.Add("%v", err)
			return nil
		}
		return err
	})
	if record.Store == "" && err == nil {
		return notes, nil
	}
	// The guard may be in the middle of a scan.
	if lock, err := state.LockDir(dir); err == nil {
		defer lock.Unlock()
	}
	disarmErr := guard.Finish(ctx, s, dir, record, &notes)
	if err := errors.Join(err, disarmErr); err != nil {
		return notes, err
	}
	return notes, access.Remove(dir)
}

// SyncWorktree syncs the private Git directory that a worktree keeps in dir, if a box has made it yet.
func SyncWorktree(ctx context.Context, s gitrepo.Store, dir string) (notes place.Notes, err error) {
	err = WithWorktreeDir(dir, func(p *Dir) (err error) {
		notes, err = p.syncAndTell(ctx, s)
		return err
	})
	return notes, err
}
