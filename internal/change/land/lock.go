package land

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"

	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/state"
)

// locksName is the folder of state with a lock for each destination.
const locksName = "landings"

// A lock is the right to land on one repository or folder. Landings take turns,
// so each sees the result of the one before.
type lock struct {
	store gitrepo.Store
	dir   string
	file  *state.Lock
}

// A journal is the record of a landing that is changing the user's files.
type journal struct {
	Version state.Version
	Swap    swap
	// Checkout and Move are a worktree's landing, and Copy is the folder of a copy's.
	Checkout gitrepo.Location
	Move     branchMove
	Copy     string
}

// destinationOf names what a place lands on: its repository, the repository
// around a copy's origin, or else that folder.
func destinationOf(info place.Info) string {
	if info.Repository != "" {
		return info.Repository
	}
	if l, found := gitrepo.LocateAround(info.Origin); found {
		return l.Common
	}
	return info.Origin
}

// takeLock waits for the other landings with the same destination, and undoes one that was killed.
func takeLock(ctx context.Context, store gitrepo.Store, info place.Info, note func(string)) (l *lock, err error) {
	l = &lock{store: store, dir: filepath.Join(store.Dir, locksName, state.ShortHash(destinationOf(info)))}
	l.file, err = state.Await(ctx, l.try, func() { note("waiting for another dabs land on the same repository") })
	if err != nil {
		return nil, err
	}
	if err := l.recover(context.WithoutCancel(ctx), note); err != nil {
		l.file.Unlock()
		return nil, l.cannotRecover(err)
	}
	return l, nil
}

func (l *lock) try() (*state.Lock, error) { return state.TryLockFile(filepath.Join(l.dir, "lock")) }

func (l *lock) cannotRecover(err error) error {
	return fmt.Errorf("undo the landing that was cut short (its record is %s): %w", l.journalPath(), err)
}

func (l *lock) journalPath() string { return filepath.Join(l.dir, "unfinished") }

// withKeys quotes or unquotes the paths, since JSON would spoil one that is not UTF-8.
func withKeys(steps map[string]swapStep, respell func(string) string) map[string]swapStep {
	respelled := map[string]swapStep{}
	for path, step := range steps {
		respelled[respell(path)] = step
	}
	return respelled
}

// forget deletes the journal, once the files are all new or all old.
func (l *lock) forget() error { return state.Remove(l.journalPath()) }

// recover undoes the landing of a command that was killed.
func (l *lock) recover(ctx context.Context, note func(string)) error {
	landing, err := state.ReadJSON[journal](l.journalPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	landing.Swap.Steps = withKeys(landing.Swap.Steps, func(quoted string) string {
		path, _ := strconv.Unquote(quoted)
		return path
	})
	undone := true
	if landing.Copy != "" {
		err = l.undoCopyLanding(landing)
	} else {
		undone, err = l.undoUpdate(ctx, landing)
	}
	if err != nil {
		return err
	}
	if undone {
		note("an earlier landing was cut short, so its files in " + landing.Swap.Tree + " are now as they were before it")
	}
	return l.forget()
}

// undoUpdate undoes a worktree's landing. It leaves the files alone if the branch
// has moved: then the landing had finished, or the user has built on it since.
func (l *lock) undoUpdate(ctx context.Context, landing journal) (undone bool, err error) {
	checkout, err := l.store.Open(ctx, landing.Checkout)
	if err != nil {
		return false, landing.Swap.discard()
	}
	if tip, ref := checkout.Tip(ctx); ref != landing.Move.Ref || tip != landing.Move.Base {
		return false, landing.Swap.discard()
	}
	// This changes only entries that are the result's. It fails if the user has
	// staged something else at those paths since, which then stays.
	_ = moveIndex(ctx, checkout, landing.Move.Result, landing.Move.Base)
	return true, landing.Swap.undo()
}

// apply records a landing on disk, and only then changes the user's files.
func (l *lock) apply(landing journal) error {
	files := landing.Swap
	landing.Swap.Steps = withKeys(files.Steps, strconv.Quote)
	if err := state.WriteJSON(l.journalPath(), landing); err != nil {
		return err
	}
	return files.apply()
}
