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
	"unicode/utf8"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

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
	// Identity is the user's, as the first of the shared repositories has it.
	Identity Identity
	// Shared says that there are private Git directories or writable folders for Watch.
	Shared bool
}

// A sharing builds one box's Exposure.
type sharing struct {
	Store
	dir    string
	record share
	grants []Grant
	Exposure
}

// Share turns a box's grants into mounts behind which every Git directory is
// private. dir is the box's folder for this package. Unshare must follow.
func (s Store) Share(ctx context.Context, dir, box string, grants []Grant) (Exposure, error) {
	b := &sharing{Store: s, dir: dir, grants: grants, record: share{Version: recordVersion, Store: s.Dir, Box: box, Since: filestamp.Now(), Covered: map[string]string{}}}
	for _, grant := range grants {
		before := len(b.Binds)
		// A link inside another mount would be hidden by it.
		grant.Enclosed = grant.Enclosed && !slices.ContainsFunc(grants, func(other Grant) bool {
			return other.Target != grant.Target && state.Within(grant.Target, other.Target)
		})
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
	for _, link := range b.Links {
		for i, bind := range b.Binds {
			if below, ok := strings.CutPrefix(bind.Target, link.Path+"/"); ok {
				b.Binds[i].Target = link.Target + "/" + below
			}
		}
	}
	b.Shared = len(b.record.Sources)+len(b.record.Privates) > 0
	if !b.Shared {
		return b.Exposure, nil
	}
	if err := os.MkdirAll(dir, state.DirMode); err != nil {
		return b.Exposure, err
	}
	if err := state.WriteJSONUnsynced(filepath.Join(dir, shareName), b.record); err != nil {
		return b.Exposure, err
	}
	return b.Exposure, b.markNewShare()
}

func (b *sharing) grant(ctx context.Context, g Grant) error {
	if !g.ReadOnly && strings.Contains(g.Source+"/", "/.git/") {
		return fmt.Errorf("cannot mount %s for writing, since Git on this machine runs what it finds there: mount the working tree, or add ro: true", g.Source)
	}
	if !isRealDir(g.Source) {
		b.Binds = append(b.Binds, g.Bind)
		return nil
	}
	nested := make(chan []string, 1)
	if g.Deep && !g.ReadOnly {
		go func(source string) {
			found, _ := b.findRepositories(source, math.MaxInt64)
			nested <- found
		}(g.Source)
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
	for _, path := range <-nested {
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
		return nil // another box made it, and guards it
	}
	b.record.Covered[tree] = identityOf(tree)
	if err != nil {
		b.Notes.add("Git cannot change %s from the box: %v", tree, err)
		b.Binds = append(b.Binds, Bind{dotGit, target + "/.git", true})
		return ctx.Err()
	}
	staged, err := b.private(ctx, r, target, ledger{ReadOnly: readOnly})
	if err != nil {
		return err
	}
	for _, path := range r.configsInTree() {
		if file := filepath.Join(tree, path); !readOnly && isRealFile(file) {
			b.pin(tree, target, path, true)
		}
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
	terms.Owner, b.Identity = b.record.Box, b.Identity.or(r.settings.identity())
	p := &private{dir: filepath.Join(b.dir, keyOf(fmt.Sprint(r.Tree, terms.Only, terms.ReadOnly))), ledger: terms}
	// A worktree of ours keeps one for all its boxes, which outlives them.
	w, err := b.worktreeAt(r.location)
	if err == nil {
		err = w.followRename(ctx, r)
	}
	switch {
	case errors.Is(err, errNotOurs):
	case err != nil:
		// Going on would give the box a live mount's rights.
		return staged, err
	case terms.Only == "" && !terms.ReadOnly:
		p.dir, p.Owner, p.Branch = w.privateDir(), w.Node, w.ref()
	default:
		p.Branch = w.ref()
	}
	// A worktree's directory serves boxes with other mounts too.
	if state.Within(p.dir, b.dir) {
		p.Hidden = hiddenBy(b.grants, r.Tree, target)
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
		// Its files name paths in the box that come from the tree's path at the time.
		if earlier, loadErr := loadPrivate(p.dir); loadErr == nil && ResolveParents(earlier.Tree) == r.Tree {
			r.Tree = earlier.Tree
		}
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
