package checkout

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"paddock/internal/filetree"
	"paddock/internal/state"
)

const shareName = "share.json"

// A Bind shows a host path in a box.
type Bind struct {
	Source, Target string
	ReadOnly       bool
}

// A Grant is a bind that a recipe asks for. Its Source is free of links.
type Grant struct {
	Bind
	// Deep asks to look for repositories below the source too.
	Deep bool
	// Enclosed lets a subfolder use the history of the repository around it.
	Enclosed bool
}

// A Link is a symbolic link in a box.
type Link struct{ Path, Target string }

// An Exposure is what a box gets in place of its grants.
type Exposure struct {
	Binds []Bind
	Links []Link
	Notes Notes
	// Shared says that there are private Git directories for Watch.
	Shared bool
}

// A share is the record of what one box can write.
type share struct {
	Version int    `json:"version"`
	Store   string `json:"store"`
	Box     string `json:"box"`
	Since   int64  `json:"since"`
	// Sources are the writable folders. Those in Deep were searched.
	Sources []string `json:"sources"`
	Deep    []string `json:"deep"`
	// Covered are the trees whose .git the box cannot reach.
	Covered  []string `json:"covered"`
	Privates []string `json:"privates"`
}

func (s share) covers(tree string) bool {
	// JSON has replaced the bytes that are not UTF-8.
	return slices.Contains(s.Covered, string([]rune(tree)))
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
			hidden := slices.ContainsFunc(record.Covered, func(tree string) bool { return state.Within(dir, filepath.Join(tree, ".git")) })
			if !hidden && slices.ContainsFunc(record.Sources, func(source string) bool { return state.Within(dir, source) }) {
				return record.Box
			}
		}
	}
	return ""
}

// WriterIn names a box that can write below dir, if any.
func (s Store) WriterIn(dir string) string {
	for _, record := range s.writers() {
		if slices.ContainsFunc(record.Sources, func(source string) bool { return state.Within(source, dir) }) {
			return record.Box
		}
	}
	return ""
}

// IsShared reports whether a box's folder still awaits Unshare.
func IsShared(dir string) bool { return exists(filepath.Join(dir, shareName)) }

// A sharing builds one box's Exposure.
type sharing struct {
	Store
	dir    string
	record share
	Exposure
}

// Share turns a box's grants into mounts behind which every Git directory is
// private. dir is the box's folder for this package. Unshare must follow.
func (s Store) Share(ctx context.Context, dir, box string, grants []Grant) (Exposure, error) {
	b := &sharing{Store: s, dir: dir, record: share{Version: recordVersion, Store: s.Dir, Box: box, Since: fileClock()}}
	for _, grant := range grants {
		before := len(b.Binds)
		if err := b.grant(ctx, grant); err != nil {
			return b.Exposure, err
		}
		// What another grant hides needs no cover.
		b.Binds = append(b.Binds[:before], slices.DeleteFunc(b.Binds[before:], func(bind Bind) bool {
			return slices.ContainsFunc(grants, func(other Grant) bool {
				return len(other.Target) > len(grant.Target) && state.Within(other.Target, grant.Target) && state.Within(bind.Target, other.Target)
			})
		})...)
	}
	b.Shared = len(b.record.Privates) > 0
	if len(b.record.Sources)+len(b.record.Privates) == 0 {
		return b.Exposure, nil
	}
	if err := os.MkdirAll(dir, state.DirMode); err != nil {
		return b.Exposure, err
	}
	return b.Exposure, state.WriteJSONUnsynced(filepath.Join(dir, shareName), b.record)
}

func (b *sharing) grant(ctx context.Context, g Grant) error {
	if !g.ReadOnly && strings.Contains(g.Source+"/", "/.git/") {
		return fmt.Errorf("cannot mount %s for writing, since Git on this machine runs what it finds there: mount the working tree, or add ro: true", g.Source)
	}
	if !isRealDir(g.Source) {
		b.Binds = append(b.Binds, g.Bind)
		return nil
	}
	root, inRepo := RepoRoot(g.Source)
	// A home directory under Git is not the project, nor is what lies above our state.
	inRepo = inRepo && (root == g.Source || (!state.Within(b.Dir, root) && !g.ReadOnly))
	var err error
	switch {
	case inRepo && root == g.Source:
		b.Binds = append(b.Binds, g.Bind)
		err = b.cover(ctx, root, g.Target, g.ReadOnly)
	case inRepo:
		g.Target, err = b.subfolder(ctx, root, g)
	default:
		b.Binds = append(b.Binds, g.Bind)
	}
	if err != nil || g.ReadOnly {
		return err
	}
	b.record.Sources = append(b.record.Sources, g.Source)
	if !g.Deep {
		return nil
	}
	b.record.Deep = append(b.record.Deep, g.Source)
	for _, path := range b.survey(g.Source, math.MaxInt64) {
		if tree := filepath.Join(g.Source, path); path != "" && !b.binds(filepath.Join(g.Target, path, ".git")) {
			b.pin(g.Source, g.Target, path, false)
			if err := b.cover(ctx, tree, filepath.Join(g.Target, path), false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *sharing) binds(target string) bool {
	return slices.ContainsFunc(b.Binds, func(bind Bind) bool { return bind.Target == target })
}

// pin makes a mount point of each folder down to path. A box cannot rename
// those, so it cannot put a repository of its own where the host expects one.
func (b *sharing) pin(source, target, path string, readOnly bool) {
	for ; path != "."; path, readOnly = filepath.Dir(path), false {
		if at := filepath.Join(target, path); !b.binds(at) {
			b.Binds = append(b.Binds, Bind{filepath.Join(source, path), at, readOnly})
		}
	}
}

// cover gives the tree at target a private Git directory, and its submodules too.
func (b *sharing) cover(ctx context.Context, tree, target string, readOnly bool) error {
	dotGit := filepath.Join(tree, ".git")
	info, err := os.Lstat(dotGit)
	if err != nil || (readOnly && info.IsDir()) {
		return err
	} else if info.Mode().Type() == fs.ModeSymlink {
		return fmt.Errorf("%s is a link, which a box could replace: use a worktree: or copy: source, or add ro: true", dotGit)
	}
	r, err := b.shareable(ctx, tree)
	if err != nil && b.writerOf(location{GitDir: dotGit}) != "" {
		return nil // another box made it, and it is disarmed when that one stops
	}
	b.record.Covered = append(b.record.Covered, tree)
	if err != nil {
		b.Notes.add("Git cannot change %s from the box: %v", tree, err)
		b.Binds = append(b.Binds, Bind{dotGit, target + "/.git", true})
		return ctx.Err()
	}
	staged, err := b.private(ctx, r, target, ledger{ReadOnly: readOnly})
	if err != nil {
		return err
	}
	return b.coverSubmodules(ctx, staged, tree, target, "", readOnly)
}

func (s Store) shareable(ctx context.Context, tree string) (repo, error) {
	r, err := s.find(ctx, tree)
	if err == nil && !r.belongs() {
		err = fmt.Errorf("its .git leads to %s, which does not name it as its working tree", r.GitDir)
	} else if err == nil && !utf8.ValidString(r.Tree+r.GitDir) {
		err = errors.New("its path is not UTF-8")
	}
	return r, err
}

// private creates or reuses the repository's private directory, and binds it.
func (b *sharing) private(ctx context.Context, r repo, target string, terms ledger) (staged index, err error) {
	terms.Owner = b.record.Box
	p := &private{dir: filepath.Join(b.dir, keyOf(fmt.Sprint(r.Tree, terms.Only, terms.ReadOnly))), ledger: terms}
	// A worktree of ours keeps one for all its boxes, which outlives them.
	if w, err := b.worktreeAt(r.location); err == nil && terms.Only == "" && !terms.ReadOnly {
		p.dir, p.Owner, p.Branch = w.privateDir(), w.Node, heads+w.Branch
	} else if err == nil {
		p.Branch = heads + w.Branch
	}
	if err := os.MkdirAll(p.dir, state.DirMode); err != nil {
		return staged, err
	}
	lock, err := state.LockDir(p.dir)
	if err != nil {
		return staged, err
	}
	defer lock.Unlock()
	if exists(filepath.Join(p.dir, ledgerName)) {
		var file indexFile
		file, err = r.index(ctx)
		staged = file.index
		b.Notes = append(b.Notes, b.catchUp(ctx, p.dir)...)
	} else if err = filetree.Remove(p.boxGit()); err == nil {
		staged, err = p.create(ctx, r)
	}
	if err != nil {
		return staged, err
	}
	if !slices.Contains(b.record.Privates, p.dir) {
		b.record.Privates = append(b.record.Privates, p.dir)
	}
	binds, err := p.binds(r, target)
	b.Binds = append(b.Binds, binds...)
	return staged, err
}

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

// coverSubmodules guards each gitlink below prefix, where source is that folder.
func (b *sharing) coverSubmodules(ctx context.Context, staged index, source, target, prefix string, readOnly bool) error {
	for _, path := range staged.gitlinks() {
		path, below := strings.CutPrefix(path, prefix)
		if !below || !filepath.IsLocal(path) {
			continue
		}
		tree := filepath.Join(source, path)
		present := exists(filepath.Join(tree, ".git"))
		if !readOnly {
			err := filetree.Walk(source, func(d *filetree.Dir) error { return d.Make(path) })
			if err != nil {
				return fmt.Errorf("the index has a submodule at %s, which is not a folder: stage or undo that change first", tree)
			}
			// An empty submodule stays empty.
			b.pin(source, target, path, !present)
		}
		if present {
			if err := b.cover(ctx, tree, filepath.Join(target, path), readOnly); err != nil {
				return err
			}
		}
	}
	return nil
}

// subfolder binds a folder below a repository's root, and returns where. Git
// needs it at its real depth, so the grant's target becomes a link to there.
func (b *sharing) subfolder(ctx context.Context, root string, g Grant) (string, error) {
	r, err := b.shareable(ctx, root)
	if err != nil {
		b.Binds = append(b.Binds, g.Bind)
		return g.Target, ctx.Err()
	}
	only := strings.TrimPrefix(g.Source, root+"/")
	var staged index
	if g.Enclosed {
		top := r.inside() + "/tree"
		b.Links = append(b.Links, Link{g.Target, top + "/" + only})
		g.Target = top + "/" + only
		// Git wants the top of the tree to be its user's own.
		stand := filepath.Join(b.dir, "top-"+keyOf(g.Source))
		b.Binds = append(b.Binds, Bind{stand, top, false})
		if err = os.MkdirAll(stand, state.DirMode); err == nil {
			staged, err = b.private(ctx, r, top, ledger{Only: only})
		}
	} else {
		var file indexFile
		file, err = r.index(ctx)
		staged = file.index
	}
	if b.Binds = append(b.Binds, g.Bind); err != nil {
		return g.Target, err
	}
	return g.Target, b.coverSubmodules(ctx, staged, g.Source, g.Target, only+"/", false)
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

// Watch syncs a running box in the background; an empty dir needs none. Polling
// is a few stat calls, while merely closing an inotify instance takes longer
// than a whole boot.
func Watch(dir string) (stop func()) {
	stopped := make(chan struct{})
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
		for dir != "" {
			select {
			case <-stopped:
				return
			case <-time.After(500 * time.Millisecond):
				_, _ = eachPrivate(dir, poll)
			}
		}
	}()
	return sync.OnceFunc(func() { close(stopped) })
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
	if err := errors.Join(err, s.disarmNew(ctx, record, &notes)); err != nil {
		return notes, err
	}
	if err := os.Remove(filepath.Join(dir, shareName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return notes, err
	}
	return notes, filetree.Remove(dir)
}
