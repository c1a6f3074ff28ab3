// Package guard disarms the repositories that a box makes in the folders that it
// can write. To disarm one is to move aside each hook, setting and link that Git on
// the host would run or follow there. [Run] does that while the box runs, and
// [Finish] once more, and more strictly, after it has stopped.
package guard

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"paddock/internal/git"
	"paddock/internal/place/access"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

const (
	// guardDelay spares a short run the guard's work.
	guardDelay = 50 * time.Millisecond
	// For this long the guard only scans: closing a watcher can take longer than a whole boot.
	scanningTime = time.Second
	// burstTime lets Git finish a burst of changes, such as git init, before we look.
	burstTime = 10 * time.Millisecond
	// The user's editors need watches too. The first scan leaves some over for the folders that the box makes.
	mostWatches, mostWatchesAtFirst = 16_000, 12_000
	// Between scans the guard rests for this long, or for that many times as long as one took.
	shortestRest, restFactor = 250 * time.Millisecond, 100
)

// A folder lies in one of a box's writable sources.
type folder struct {
	source string
	path   string // "." is the source itself
	// gitDir is the path of the nearest Git directory above it, if there is one.
	gitDir string
}

// A watcher disarms the repositories that a running box makes, as they appear.
// The kernel tells it where to look. Scans find what the kernel does not report.
type watcher struct {
	ctx     context.Context
	dir     string
	record  access.Record
	events  *filetree.Watcher // nil if there is none to be had
	budget  int
	watched map[int]folder
	// incomplete is set if some folder has no watch.
	incomplete bool
	// candidates has the Git directories as true, and the folders with a .git file as false.
	candidates map[folder]bool
	clean      cleanConfigs
}

func newWatcher(ctx context.Context, dir string) (*watcher, error) {
	record, err := access.Read(dir)
	return &watcher{ctx: ctx, dir: dir, record: record, watched: map[int]folder{}, candidates: map[folder]bool{}, clean: cleanConfigs{}}, err
}

// Run disarms the repositories that a box makes or changes, until ctx ends or the
// box's access record is removed.
func Run(ctx context.Context, dir string) {
	if !Pause(ctx, guardDelay) {
		return
	}
	g, err := newWatcher(ctx, dir)
	if err != nil || len(g.record.Sources) == 0 {
		return
	}
	for began := time.Now(); time.Since(began) < scanningTime; {
		if !g.scan(true) || !Pause(ctx, guardDelay) {
			return
		}
	}
	if watcher, err := filetree.NewWatcher(); err == nil {
		g.events = watcher
		defer watcher.Close()
		defer context.AfterFunc(ctx, watcher.Close)()
	}
	for everything := true; ; everything = g.incomplete {
		began := time.Now()
		if !g.scan(everything) {
			return
		}
		rest := max(shortestRest, restFactor*time.Since(began))
		if !g.incomplete {
			rest = max(rest, time.Second)
		}
		if !g.follow(time.Now().Add(rest)) {
			return
		}
	}
}

// RunOnce is one scan of Run, for a box on a server, whose files arrive only now and then.
func RunOnce(ctx context.Context, dir string) {
	if g, err := newWatcher(ctx, dir); err == nil {
		g.scan(true)
	}
}

// Pause waits for the duration, and returns false if ctx ends first.
func Pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

// scan looks at every folder, or only at the candidates. Even those that are watched
// need it, since the kernel reports no write through a hard link or a mapping. It
// returns false once the guard must end.
func (g *watcher) scan(everything bool) bool {
	work := map[folder]bool{}
	for at := range g.candidates {
		work[at] = false
	}
	if everything {
		clear(g.candidates)
		clear(work)
		g.incomplete, g.budget = false, mostWatchesAtFirst
		for _, source := range g.record.Sources {
			work[folder{source: source, path: "."}] = true
		}
	}
	goesOn := g.inspectAll(work)
	g.budget = mostWatches
	return goesOn
}

// follow acts on what the kernel reports until the next scan is due.
func (g *watcher) follow(due time.Time) bool {
	if g.events == nil {
		return Pause(g.ctx, time.Until(due))
	}
	for time.Now().Before(due) {
		changes, err := g.events.Next(time.Until(due))
		if err != nil {
			return false
		}
		if slices.ContainsFunc(changes, func(c filetree.Change) bool { return c.Lost }) {
			g.incomplete = true
			return true
		}
		work := g.workFor(changes)
		if len(work) == 0 {
			continue
		}
		wasBlind := g.incomplete
		if !Pause(g.ctx, burstTime) || !g.inspectAll(work) {
			return false
		}
		if g.incomplete && !wasBlind {
			return true
		}
	}
	return true
}

// workFor gives the folders to look at, each with whether to look below it too.
func (g *watcher) workFor(changes []filetree.Change) map[folder]bool {
	work := map[folder]bool{}
	for _, change := range changes {
		at, known := g.watched[change.Watch]
		if !known {
			continue
		}
		if change.Ended {
			delete(g.watched, change.Watch)
			continue
		}
		isGitDir := g.candidates[at]
		if !work[at] && (isGitDir || at.gitDir != "" || git.OneOf(change.Name, ".git HEAD refs commondir objects worktrees")) {
			work[at] = false
		}
		if below, matters := g.below(at, isGitDir, change.Name); change.IsDir && matters {
			work[below] = true
		}
	}
	return work
}

// inspectAll holds the lock of the box's folder, so that it never runs beside
// Finish. It returns false once the guard must end.
func (g *watcher) inspectAll(work map[folder]bool) bool {
	lock, err := state.LockDir(g.dir)
	if err != nil {
		return false
	}
	defer lock.Unlock()
	// A later box may have this one's name, and so its folder.
	if now, err := access.Read(g.dir); err != nil || now.Since != g.record.Since {
		return false
	}
	// A queue, so that the folders nearest the top get the watches.
	queue := slices.Collect(maps.Keys(work))
	roots := map[string]*filetree.Dir{}
	for ; len(queue) > 0 && g.ctx.Err() == nil; queue = queue[1:] {
		at := queue[0]
		if roots[at.source] == nil {
			root, err := filetree.Open(at.source)
			if err != nil {
				continue
			}
			defer root.Close()
			roots[at.source] = root
		}
		for _, below := range g.inspect(roots[at.source], at, work[at]) {
			work[below] = true
			queue = append(queue, below)
		}
	}
	return g.ctx.Err() == nil
}

// inspect watches one folder and disarms what it holds. It returns the subfolders to go on with.
func (g *watcher) inspect(root *filetree.Dir, at folder, deep bool) (next []folder) {
	dir, err := root.Sub(at.path)
	if err != nil {
		g.incomplete = g.incomplete || errors.Is(err, fs.ErrPermission)
		delete(g.candidates, at)
		return nil
	}
	defer dir.Close()
	if filepath.Base(at.path) == ".git" && g.record.IsCover(filepath.Join(at.source, at.path)) {
		return nil
	}
	// Before it is read, so that nothing can come in between.
	g.watch(dir, at, at.gitDir != "" && at.path == filepath.Join(at.gitDir, "hooks"))
	entries, _ := dir.Read()
	isGitDir := takenForGitDir(at.path, entries)
	hasPointer := slices.Contains(entries, filetree.Entry{Name: ".git"}) && !g.record.IsCover(filepath.Join(at.source, at.path, ".git"))
	if isGitDir || hasPointer {
		g.watch(dir, at, true)
		// Its subfolders may have been watched as ordinary ones.
		deep = deep || isGitDir && !g.candidates[at]
		g.candidates[at] = isGitDir
	} else {
		delete(g.candidates, at)
	}
	g.disarm(root, dir, at, entries, hasPointer)
	for _, entry := range entries {
		if below, matters := g.below(at, isGitDir, entry.Name); deep && entry.IsDir && matters {
			next = append(next, below)
		}
	}
	return next
}

// below returns a subfolder, and whether repositories are looked for there.
func (g *watcher) below(at folder, isGitDir bool, name string) (folder, bool) {
	below := folder{at.source, filepath.Join(at.path, name), at.gitDir}
	if isGitDir {
		below.gitDir = at.path
	}
	switch {
	case filepath.Join(at.source, below.path) == g.record.Store:
		return below, false // it has the private Git directories
	case at.gitDir != "" && at.path == filepath.Join(at.gitDir, "objects"):
		return below, false
	}
	return below, name == ".git" || below.gitDir != "" || slices.Contains(g.record.Deep, at.source)
}

func (g *watcher) watch(dir *filetree.Dir, at folder, writes bool) {
	// A Git directory matters more than any budget.
	if g.events == nil || len(g.watched) >= g.budget && !writes && at.gitDir == "" {
		g.incomplete = true
		return
	}
	watch, err := g.events.Add(dir, writes)
	if err != nil {
		g.incomplete = true
		return
	}
	g.watched[watch] = at
}

// takenForGitDir reports whether Git might use a folder as a repository's own,
// or as the one that its linked worktrees have in common.
func takenForGitDir(path string, entries []filetree.Entry) bool {
	has := func(name string) bool { return filetree.HasEntry(entries, name) }
	return filepath.Base(path) == ".git" || has("HEAD") && (has("refs") || has("commondir")) || has("worktrees") && has("objects") && has("refs")
}
