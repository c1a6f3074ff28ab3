package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"paddock/internal/sys/state"
)

// A Turn is the right to land on one repository or folder. Landings take turns,
// so each sees the result of the one before. The caller must End it.
type Turn struct {
	store Store
	dir   string
	lock  *state.Lock
}

// An unfinished is the record of a landing that is changing the user's files.
type unfinished struct {
	Version int
	Swap    swap
	// Checkout and Move are a worktree's landing, and Copy is the folder of a copy's.
	Checkout location
	Move     branchMove
	Copy     string
}

// TakeTurn waits for the other landings on the worktree's repository.
func (w *Worktree) TakeTurn(ctx context.Context, note func(string)) (*Turn, error) {
	return w.store.takeTurn(ctx, w.Common, note)
}

// TakeTurn waits for the other landings on the copy's origin, or on the repository around that.
func (c *Copy) TakeTurn(ctx context.Context, note func(string)) (*Turn, error) {
	target := c.Origin
	if tree, inRepository := RepoRoot(c.Origin); inRepository {
		if l, err := locate(tree); err == nil {
			target = l.Common
		}
	}
	return c.store.takeTurn(ctx, target, note)
}

func (s Store) takeTurn(ctx context.Context, target string, note func(string)) (t *Turn, err error) {
	t = &Turn{store: s, dir: filepath.Join(s.Dir, "landings", keyOf(target))}
	const pause, patience = 10 * time.Millisecond, time.Second
	for waited := time.Duration(0); ; waited += pause {
		t.lock, err = state.TryLockFile(filepath.Join(t.dir, "lock"))
		if !errors.Is(err, state.ErrLocked) {
			break
		}
		if waited == patience {
			note("waiting for another dabs land on the same repository")
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
	if err != nil {
		return nil, err
	}
	if err := t.settle(context.WithoutCancel(ctx), note); err != nil {
		t.End()
		return nil, fmt.Errorf("undo the landing that was cut short (its record is %s): %w", t.recordPath(), err)
	}
	return t, nil
}

// End lets the next landing begin.
func (t *Turn) End() { t.lock.Unlock() }

func (t *Turn) recordPath() string { return filepath.Join(t.dir, "unfinished") }

// record comes before the first change to the user's files.
func (t *Turn) record(landing unfinished) error {
	landing.Version = recordVersion
	landing.Swap.Steps = withKeys(landing.Swap.Steps, strconv.Quote)
	return state.WriteJSON(t.recordPath(), landing)
}

// withKeys respells paths, since JSON would spoil one that is not UTF-8.
func withKeys(steps map[string]swapStep, respell func(string) string) map[string]swapStep {
	respelled := map[string]swapStep{}
	for path, step := range steps {
		respelled[respell(path)] = step
	}
	return respelled
}

// forget ends the record, once the files are all new or all old.
func (t *Turn) forget() error {
	if err := os.RemoveAll(t.recordPath()); err != nil {
		return err
	}
	return state.SyncDir(t.dir)
}

// settle undoes the landing of a command that was killed.
func (t *Turn) settle(ctx context.Context, note func(string)) error {
	landing, err := state.ReadJSON[unfinished](t.recordPath())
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
		err = t.store.undoCopyLanding(landing)
	} else {
		undone, err = t.store.undoUpdate(ctx, landing)
	}
	if err != nil {
		return err
	}
	if undone {
		note("an earlier landing was cut short, so its files in " + landing.Swap.Tree + " are now as they were before it")
	}
	return t.forget()
}

// undoUpdate leaves the files alone if the branch has moved: then the landing
// had finished, or the user has built on it since.
func (s Store) undoUpdate(ctx context.Context, landing unfinished) (undone bool, err error) {
	holder, err := s.open(ctx, landing.Checkout)
	if err != nil {
		return false, landing.Swap.discard()
	}
	if tip, ref := holder.tip(ctx); ref != landing.Move.Ref || tip != landing.Move.Base {
		return false, landing.Swap.discard()
	}
	// This changes only entries that are the result's. It fails if the user has
	// staged something else at those paths since, which then stays.
	_ = holder.moveIndex(ctx, landing.Move.Result, landing.Move.Base)
	return true, landing.Swap.undo()
}
