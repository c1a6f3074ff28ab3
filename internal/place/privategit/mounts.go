package privategit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/driver"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place"
	"paddock/internal/place/access"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/guard"
	"paddock/internal/place/worktree/record"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Bind shows a host path in a box.
type Bind struct {
	Source, Target string
	ReadOnly       bool
}

// A Request is a bind that a recipe asks for. Its Source is free of links.
type Request struct {
	Bind
	// Deep asks to look for repositories below the source too.
	Deep bool
	// Enclosed lets a subfolder use the history of the repository around it.
	Enclosed bool
}

// Mounts are what a box gets in place of its requests.
type Mounts struct {
	Binds []Bind
	Links []driver.Link
	Notes place.Notes
	// Identity is the user's, as the first of the shared repositories has it.
	Identity Identity
	// Shared says that there are private Git directories or writable folders for Watch.
	Shared bool
}

type builder struct {
	gitrepo.Store
	dir      string
	record   access.Record
	requests []Request
	Mounts
}

// Begin turns a box's requests into mounts behind which every Git directory is
// private. dir is the box's folder; see access.DirName. End must follow.
func Begin(ctx context.Context, s gitrepo.Store, dir, box string, requests []Request) (Mounts, error) {
	b := &builder{Store: s, dir: dir, requests: requests, record: access.New(s.Dir, box)}
	for _, request := range requests {
		before := len(b.Binds)
		// A link inside another mount would be hidden by it.
		request.Enclosed = request.Enclosed && !slices.ContainsFunc(requests, func(other Request) bool {
			return other.Target != request.Target && state.Within(request.Target, other.Target)
		})
		if err := b.add(ctx, request); err != nil {
			return b.Mounts, err
		}
		// What another request hides needs no cover.
		b.Binds = append(b.Binds[:before], slices.DeleteFunc(b.Binds[before:], func(bind Bind) bool {
			return slices.ContainsFunc(requests, func(other Request) bool {
				return len(other.Target) > len(request.Target) && state.Within(other.Target, request.Target) && state.Within(bind.Target, other.Target)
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
		return b.Mounts, nil
	}
	return b.Mounts, b.record.Save(dir)
}

func (b *builder) add(ctx context.Context, request Request) error {
	if !request.ReadOnly && strings.Contains(request.Source+"/", "/.git/") {
		return fmt.Errorf("cannot mount %s for writing, since Git on this machine runs what it finds there: mount the working tree, or add ro: true", request.Source)
	}
	if !filetree.IsRealDir(request.Source) {
		b.Binds = append(b.Binds, request.Bind)
		return nil
	}
	nested := make(chan []string, 1)
	if request.Deep && !request.ReadOnly {
		go func(source string) {
			found, _ := guard.FindRepositories(b.Store, source, math.MaxInt64)
			nested <- found
		}(request.Source)
	}
	root, inRepo := gitrepo.Root(request.Source)
	// A home directory under Git is not the project, nor is what lies above our state.
	inRepo = inRepo && (root == request.Source || (!state.Within(b.Dir, root) && !request.ReadOnly))
	var err error
	switch {
	case inRepo && root == request.Source:
		b.Binds = append(b.Binds, request.Bind)
		err = b.cover(ctx, root, request.Target, request.ReadOnly)
	case inRepo:
		request.Target, err = b.subfolder(ctx, root, request)
	default:
		b.Binds = append(b.Binds, request.Bind)
	}
	if err != nil || request.ReadOnly {
		return err
	}
	b.record.Sources = append(b.record.Sources, request.Source)
	if !request.Deep {
		return nil
	}
	b.record.Deep = append(b.record.Deep, request.Source)
	for _, path := range <-nested {
		if tree := filepath.Join(request.Source, path); path != "" && !b.binds(filepath.Join(request.Target, path, ".git")) {
			b.pin(request.Source, request.Target, path, false)
			if err := b.cover(ctx, tree, filepath.Join(request.Target, path), false); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *builder) binds(target string) bool {
	return slices.ContainsFunc(b.Binds, func(bind Bind) bool { return bind.Target == target })
}

// pin makes a mount point of each folder down to path. A box cannot rename
// those, so it cannot put a repository of its own where the host expects one.
func (b *builder) pin(source, target, path string, readOnly bool) {
	for ; path != "."; path, readOnly = filepath.Dir(path), false {
		if at := filepath.Join(target, path); !b.binds(at) {
			b.Binds = append(b.Binds, Bind{filepath.Join(source, path), at, readOnly})
		}
	}
}

// cover gives the tree at target a private Git directory, and its submodules too.
func (b *builder) cover(ctx context.Context, tree, target string, readOnly bool) error {
	dotGit := filepath.Join(tree, ".git")
	info, err := os.Lstat(dotGit)
	if err != nil || (readOnly && info.IsDir()) {
		return err
	} else if info.Mode().Type() == fs.ModeSymlink {
		return fmt.Errorf("%s is a link, which a box could replace: use a worktree: or copy: source, or add ro: true", dotGit)
	}
	r, err := b.FindOwn(ctx, tree)
	if err != nil && access.WriterOf(b.Dir, dotGit) != "" {
		return nil // another box made it, and guards it
	}
	b.record.AddCover(tree)
	if err != nil {
		b.Notes.Add("Git cannot change %s from the box: %v", tree, err)
		b.Binds = append(b.Binds, Bind{dotGit, target + "/.git", true})
		return ctx.Err()
	}
	staged, err := b.addPrivateDir(ctx, r, target, syncState{ReadOnly: readOnly})
	if err != nil {
		return err
	}
	for _, path := range r.ConfigsInTree() {
		if file := filepath.Join(tree, path); !readOnly && isRealFile(file) {
			b.pin(tree, target, path, true)
		}
	}
	return b.coverSubmodules(ctx, staged, tree, target, "", readOnly)
}

// addPrivateDir creates or reuses the repository's private directory, and binds it.
func (b *builder) addPrivateDir(ctx context.Context, r gitrepo.Repo, target string, wanted syncState) (staged gitindex.Index, err error) {
	wanted.Owner = b.record.Box
	b.Identity.learn(r.Settings)
	p := &Dir{folder: filepath.Join(b.dir, state.ShortHash(fmt.Sprint(r.Tree, wanted.Only, wanted.ReadOnly))), syncState: wanted}
	// A worktree of ours has one private Git directory for all its boxes, and it outlives them.
	w, err := record.At(b.Store, r.Location)
	if err == nil {
		err = w.FollowRename(ctx, r)
	}
	switch {
	case errors.Is(err, record.ErrNotOurs):
	case err != nil:
		// Going on would give the box a live mount's rights.
		return staged, err
	case wanted.Only == "" && !wanted.ReadOnly:
		p.folder, p.Owner, p.Branch = w.PrivateDir(), w.Node, w.Ref()
	default:
		p.Branch = w.Ref()
	}
	// What this box's other mounts hide is noted only in a directory that serves this box alone.
	if state.Within(p.folder, b.dir) {
		p.Hidden = hiddenBy(b.requests, r.Tree, target)
	}
	if err := os.MkdirAll(p.folder, state.DirMode); err != nil {
		return staged, err
	}
	lock, err := state.LockDir(p.folder)
	if err != nil {
		return staged, err
	}
	defer lock.Unlock()
	if filetree.Exists(filepath.Join(p.folder, stateName)) {
		var file gitindex.File
		file, err = r.Index(ctx)
		staged = file.Index
		earlierTree, notes := syncLocked(ctx, b.Store, p.folder)
		b.Notes = append(b.Notes, notes...)
		// The paths in the box derive from the tree's path, and the directory's files still name the old ones.
		if state.ResolveParents(earlierTree) == r.Tree {
			r.Tree = earlierTree
		}
	} else if err = filetree.Remove(p.boxGit()); err == nil {
		staged, err = p.create(ctx, r)
	}
	if err != nil {
		return staged, err
	}
	if !slices.Contains(b.record.Privates, p.folder) {
		b.record.Privates = append(b.record.Privates, p.folder)
	}
	binds, err := p.binds(r, target)
	b.Binds = append(b.Binds, binds...)
	return staged, err
}

// coverSubmodules guards each gitlink below prefix, where source is that folder.
func (b *builder) coverSubmodules(ctx context.Context, staged gitindex.Index, source, target, prefix string, readOnly bool) error {
	for _, path := range staged.Submodules() {
		path, below := strings.CutPrefix(path, prefix)
		if !below || !filepath.IsLocal(path) {
			continue
		}
		tree := filepath.Join(source, path)
		present := filetree.Exists(filepath.Join(tree, ".git"))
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
// needs it at its real depth, so the request's target becomes a link to there.
func (b *builder) subfolder(ctx context.Context, root string, request Request) (string, error) {
	r, err := b.FindOwn(ctx, root)
	if err != nil {
		b.Binds = append(b.Binds, request.Bind)
		return request.Target, ctx.Err()
	}
	only := strings.TrimPrefix(request.Source, root+"/")
	var staged gitindex.Index
	if request.Enclosed {
		top := inside(r.Location) + "/tree"
		b.Links = append(b.Links, driver.Link{Path: request.Target, Target: top + "/" + only})
		request.Target = top + "/" + only
		// Git wants the top of the tree to be its user's own.
		topFolder := filepath.Join(b.dir, "top-"+state.ShortHash(request.Source))
		b.Binds = append(b.Binds, Bind{topFolder, top, false})
		if err = os.MkdirAll(topFolder, state.DirMode); err == nil {
			staged, err = b.addPrivateDir(ctx, r, top, syncState{Only: only})
		}
	} else {
		var file gitindex.File
		file, err = r.Index(ctx)
		staged = file.Index
	}
	b.Binds = append(b.Binds, request.Bind)
	if err != nil {
		return request.Target, err
	}
	return request.Target, b.coverSubmodules(ctx, staged, request.Source, request.Target, only+"/", false)
}

// hiddenBy lists the paths of a tree at target that other requests cover or make read-only.
func hiddenBy(requests []Request, tree, target string) (hidden []string) {
	for _, other := range requests {
		path, inside := strings.CutPrefix(other.Target, target+"/")
		if inside && (other.ReadOnly || other.Source != filepath.Join(tree, path)) {
			hidden = append(hidden, path)
		}
	}
	return hidden
}

// An Identity is who commits. Either part may be unknown.
type Identity struct{ name, email string }

// Config is a Git config file with which a box can commit in any repository.
// The box's own name is used for what is unknown.
func (i *Identity) Config(box string) string {
	name, email := cmp.Or(i.name, "dabs/"+box), cmp.Or(i.email, box+"@dabs.invalid")
	return string(git.FormatSettings([]git.Setting{{Key: "user.name", Value: name}, {Key: "user.email", Value: email}}))
}

// learn fills in what is still unknown from a repository's settings.
func (i *Identity) learn(s gitrepo.Settings) {
	i.name = cmp.Or(i.name, s.Get("user.name"), s.Get("author.name"), os.Getenv("GIT_AUTHOR_NAME"))
	i.email = cmp.Or(i.email, s.Get("user.email"), s.Get("author.email"), os.Getenv("GIT_AUTHOR_EMAIL"), os.Getenv("EMAIL"))
}
