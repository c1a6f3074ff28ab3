package guard

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/access"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

const largestConfig = 1 << 20

// Finish makes safe the repositories that appeared while a box could write.
// They stay usable, and nothing is deleted.
func Finish(ctx context.Context, s gitrepo.Store, dir string, record access.Record, notes *place.Notes) (failures error) {
	moved := readDisarmed(dir)
	for _, source := range record.Sources {
		found, bare := []string{""}, []string(nil)
		if slices.Contains(record.Deep, source) {
			found, bare = FindRepositories(s, source, record.Since)
		}
		disarm := func(path string, how func(*disarmer, context.Context, *filetree.Dir, string) error) {
			d, shown := &disarmer{record: record, source: source}, filepath.Join(source, path)
			if err := filetree.Walk(source, func(root *filetree.Dir) error { return how(d, ctx, root, path) }); err != nil {
				failures = errors.Join(failures, fmt.Errorf("do not let Git use %s, which the box could write: %w", shown, err))
			}
			if len(d.moved) > 0 {
				moved[shown] = append(moved[shown], d.moved...)
			}
		}
		for _, path := range bare {
			disarm(path, (*disarmer).bare)
		}
		for _, path := range found {
			if tree := filepath.Join(source, path); !record.Covers(tree) && filetree.Exists(filepath.Join(tree, ".git")) {
				disarm(filepath.Join(path, ".git"), (*disarmer).entry)
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(moved)) {
		// What the box made and deleted again is of no interest.
		if filetree.Exists(path) || filetree.Exists(path+gitrepo.AsideSuffix) {
			names := slices.Compact(slices.Sorted(slices.Values(moved[path])))
			notes.Add("the box could write %s, so what Git might have run or followed there now ends in %s: %s", path, gitrepo.AsideSuffix, place.FirstFew(names))
		}
	}
	return failures
}

// DisarmAll is Finish for a folder that a box wrote all of, and that no box can write
// any more. It reads every folder, and returns those that are or hold a Git directory.
func DisarmAll(ctx context.Context, source string) (repositories []string, err error) {
	d := &disarmer{source: source}
	err = filetree.Walk(source, func(root *filetree.Dir) error {
		for queue := []string{"."}; len(queue) > 0; queue = queue[1:] {
			path := queue[0]
			entries, err := root.List(path)
			if err != nil {
				return err
			}
			for _, entry := range entries {
				switch below := filepath.Join(path, entry.Name); {
				case entry.Name == ".git":
					repositories = append(repositories, path)
					err = errors.Join(err, d.entry(ctx, root, below))
				case entry.IsDir:
					queue = append(queue, below)
				}
			}
			if takenForGitDir(path, entries) {
				repositories = append(repositories, path)
				err = errors.Join(err, d.bare(ctx, root, path))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return repositories, err
}

// DisarmAround is for files that we wrote into a place for a box, at or after the moment
// since. It disarms each folder above them that Git would take for a bare repository.
func DisarmAround(ctx context.Context, source string, paths []string, since int64) (moved []string, err error) {
	d := &disarmer{source: source, record: access.Record{Since: since}}
	seen := map[string]bool{}
	err = filetree.Walk(source, func(root *filetree.Dir) error {
		for _, path := range paths {
			for folder := filepath.Dir(path); !seen[folder]; folder = filepath.Dir(folder) {
				seen[folder] = true
				if entries, _ := root.List(folder); !takenForGitDir(folder, entries) {
					continue
				}
				if err := d.bare(ctx, root, folder); err != nil {
					return fmt.Errorf("do not let Git use %s, which a box wrote: %w", filepath.Join(source, folder), err)
				}
			}
		}
		return nil
	})
	return d.moved, err
}

// A disarmer works on one Git directory or .git file, and lists what it has moved aside.
type disarmer struct {
	record access.Record
	source string
	moved  []string
	// clean is nil where each file is judged only once anyway.
	clean cleanConfigs
}

// cleanConfigs has the digests of the config files that need nothing done, each
// taken over its path and its text.
type cleanConfigs map[[sha256.Size]byte]bool

func (c cleanConfigs) add(digest [sha256.Size]byte) {
	const mostRemembered = 10_000
	if len(c) > mostRemembered {
		clear(c)
	}
	if c != nil {
		c[digest] = true
	}
}

func (d *disarmer) moveAside(dir *filetree.Dir, name string) error {
	d.moved = append(d.moved, name)
	return dir.Rename(name, dir, asideName(dir, name))
}

// asideName returns the name to move a file aside to. That is free, or has the same
// text already: a tool in a running box may put its hook back at every run.
func asideName(dir *filetree.Dir, name string) string {
	text, _, unreadable := dir.ReadFile(name, largestConfig)
	for _, aside := range []string{name + gitrepo.AsideSuffix, name + "." + state.ShortHash(string(text)) + gitrepo.AsideSuffix} {
		if _, err := dir.Stat(aside); errors.Is(err, fs.ErrNotExist) {
			return aside
		}
		if kept, _, err := dir.ReadFile(aside, largestConfig); err == nil && unreadable == nil && bytes.Equal(kept, text) {
			return aside
		}
	}
	return rand.Text() + gitrepo.AsideSuffix
}

// entry deals with one .git, of any type.
func (d *disarmer) entry(ctx context.Context, root *filetree.Dir, path string) error {
	stat, err := root.Stat(path)
	if err != nil {
		return err
	} else if filetree.IsDir(&stat) {
		return d.gitDir(ctx, root, path)
	}
	l, err := gitrepo.Locate(filepath.Join(d.source, filepath.Dir(path)))
	if err == nil && filetree.IsRegular(&stat) {
		inside, writable := strings.CutPrefix(l.GitDir, d.source+"/")
		switch {
		case d.record.Hides(l.GitDir), !writable && l.Registered():
			return nil // the user's own new submodule or worktree
		case writable && l.GitDir == l.Common && strings.Contains("/"+inside, "/.git/modules/"):
			return d.gitDir(ctx, root, inside)
		}
	}
	return root.At(path, d.moveAside)
}

func (d *disarmer) gitDir(ctx context.Context, root *filetree.Dir, path string) error {
	dir, err := root.Sub(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Through a link, Git would write logs and objects anywhere.
	if err := filetree.EachFile(dir, ".", func(parent *filetree.Dir, name string) error {
		stat, _ := parent.Stat(name)
		runs := parent.Name() == "hooks" && !strings.Contains(parent.Path, "refs/") && !strings.HasSuffix(name, ".sample")
		steers := git.OneOf(strings.TrimPrefix(parent.Path, dir.Path)+name,
			"commondir config.worktree objects/info/alternates rebase-merge/git-rebase-todo rebase-merge/strategy sequencer/opts")
		if !strings.HasSuffix(name, gitrepo.AsideSuffix) && (runs || steers || !filetree.IsRegular(&stat)) {
			return d.moveAside(parent, name)
		}
		return nil
	}); err != nil {
		return err
	}
	return d.config(ctx, dir, "config")
}

// bare deals with a folder that a git run inside it would take for a repository.
// It may be any folder of the user's, so only what the box changed is touched.
func (d *disarmer) bare(ctx context.Context, root *filetree.Dir, path string) error {
	dir, err := root.Sub(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	changed := func(dir *filetree.Dir, name string) bool {
		return d.changed(dir, name) && !strings.HasSuffix(name, ".sample") && !strings.HasSuffix(name, gitrepo.AsideSuffix)
	}
	isNew := d.becameRepository(dir)
	// No failure stops the rest.
	var failures []error
	for _, name := range []string{"commondir", "config.worktree", "hooks"} {
		if stat, absent := dir.Stat(name); absent == nil && (isNew || changed(dir, name)) && !filetree.IsDir(&stat) {
			failures = append(failures, d.moveAside(dir, name))
		}
	}
	failures = append(failures, filetree.EachFile(dir, "hooks", func(hooks *filetree.Dir, name string) error {
		isNewHook := isNew && isHookName(name)
		if !changed(hooks, name) && !isNewHook {
			return nil
		}
		return d.moveAside(hooks, name)
	}))
	if stat, _ := dir.Stat("config"); (isNew || changed(dir, "config")) && !filetree.IsDir(&stat) {
		failures = append(failures, d.config(ctx, dir, "config"))
	}
	return errors.Join(failures...)
}

// becameRepository reports whether the box may have made a repository of a
// folder, and so have given a meaning to files that an earlier box left there.
func (d *disarmer) becameRepository(dir *filetree.Dir) bool {
	return slices.ContainsFunc([]string{"HEAD", "refs", "commondir"}, func(name string) bool { return d.changed(dir, name) })
}

func (d *disarmer) changed(dir *filetree.Dir, name string) bool {
	stat, err := dir.Stat(name)
	return err == nil && filestamp.Of(&stat).ChangedSince(d.record.Since)
}

// isHookName is false for samples, for what was moved aside, and for a project's source files.
func isHookName(name string) bool { return !strings.Contains(name, ".") }

// config reduces a config file to the settings that cannot name a program or another
// folder. It replaces the file with a rename, since the box's Git may be using it.
func (d *disarmer) config(ctx context.Context, dir *filetree.Dir, name string) error {
	text, before, err := dir.ReadFile(name, largestConfig)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return d.moveAside(dir, name)
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s%s\x00%s", d.source, dir.Path, name, text))
	if d.clean[digest] {
		return nil
	}
	all, err := git.ParseSettings(ctx, text)
	if err != nil && !errors.As(err, new(*git.Error)) {
		return err // Git did not get to judge it
	}
	kept := slices.DeleteFunc(slices.Clone(all), func(v git.Setting) bool { return !d.mayKeep(dir, v) })
	if err == nil && len(kept) == len(all) {
		d.clean.add(digest)
		return nil
	}
	safe := rand.Text() + gitrepo.AsideSuffix
	if err := dir.WriteFile(safe, git.FormatSettings(kept)); err != nil {
		return err
	}
	defer func() { _ = dir.Unlink(safe) }()
	err = dir.WriteFile(asideName(dir, name), text)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if now, err := dir.Stat(name); err != nil || now.Ino != before.Ino {
		return nil // the box has replaced it meanwhile, and the guard will hear of that
	}
	d.moved = append(d.moved, name)
	return dir.Rename(safe, dir, name)
}

// inertKeys name no program and no folder, like sharedKeys. Git in a box needs
// them to go on working in a repository of its own.
const inertKeys = "core.repositoryformatversion core.bare core.logallrefupdates core.quotepath core.abbrev core.compression " +
	"core.sharedrepository core.longpaths core.untrackedcache core.whitespace core.commentchar " +
	"extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees extensions.partialclone extensions.preciousobjects " +
	"index.sparse index.version gc.auto gc.autodetach maintenance.auto fetch.prune merge.ff rerere.enabled diff.renames diff.algorithm " +
	"rebase.autosquash rebase.autostash color.ui advice.detachedhead receive.denynonfastforwards receive.denydeletes " +
	"uploadpack.allowfilter uploadpack.allowanysha1inwant remote.pushdefault remote.*.push remote.*.mirror remote.*.tagopt remote.*.prune " +
	"branch.*.pushremote branch.*.description submodule.*.branch"

// switches are safe when they turn something off.
const switches = "commit.gpgsign tag.gpgsign core.fsmonitor"

func (d *disarmer) mayKeep(dir *filetree.Dir, v git.Setting) bool {
	if v.Key == "core.worktree" {
		return strings.Contains(dir.Path, ".git/modules/") && state.Within(state.PathFrom(filepath.Join(d.source, dir.Path), v.Value), d.source)
	}
	return gitrepo.Harmless(v) || git.OneOf(v.Shape(), inertKeys) || git.OneOf(v.Key, switches) && v.Value == "false"
}
