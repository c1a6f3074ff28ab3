package checkout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/filetree"
	"paddock/internal/git"
	"paddock/internal/state"
)

// asideSuffix marks what was taken out of Git's way.
const asideSuffix = ".from-box"

// disarmNew makes safe the repositories that appeared while a box could write.
// They stay usable, and nothing is deleted.
func (s Store) disarmNew(ctx context.Context, record share, notes *Notes) (failures error) {
	for _, source := range record.Sources {
		found := []string{""}
		if slices.Contains(record.Deep, source) {
			found = s.survey(source, record.Since)
		}
		for _, path := range found {
			tree := filepath.Join(source, path)
			if record.covers(tree) || !exists(filepath.Join(tree, ".git")) {
				continue
			}
			d := disarming{record: record, source: source}
			err := filetree.Walk(source, func(root *filetree.Dir) error { return d.entry(ctx, root, filepath.Join(path, ".git")) })
			if err != nil {
				failures = errors.Join(failures, fmt.Errorf("do not run git in %s, whose .git the box could write: %w", tree, err))
			} else if len(d.moved) > 0 {
				notes.add("the box could write %s/.git, so what Git might have run or followed there now ends in %s: %s", tree, asideSuffix, Some(d.moved))
			}
		}
	}
	return failures
}

type disarming struct {
	record share
	source string
	moved  []string
}

func (d *disarming) moveAside(dir *filetree.Dir, name string) error {
	aside := name + asideSuffix
	for _, err := dir.Stat(aside); err == nil; _, err = dir.Stat(aside) {
		aside += asideSuffix
	}
	d.moved = append(d.moved, name)
	return dir.Rename(name, dir, aside)
}

// entry deals with one .git, of any type.
func (d *disarming) entry(ctx context.Context, root *filetree.Dir, path string) error {
	stat, err := root.Stat(path)
	if err != nil {
		return err
	} else if filetree.IsDir(&stat) {
		return d.gitDir(ctx, root, path)
	}
	l, err := locate(filepath.Join(d.source, filepath.Dir(path)))
	if err == nil && filetree.IsRegular(&stat) {
		hidden := slices.ContainsFunc(d.record.Covered, func(tree string) bool { return state.Within(l.GitDir, filepath.Join(tree, ".git")) })
		inside, writable := strings.CutPrefix(l.GitDir, d.source+"/")
		switch {
		case hidden, !writable && l.registered():
			return nil // the user's own new submodule or worktree
		case writable && l.GitDir == l.Common && strings.Contains("/"+inside, "/.git/modules/"):
			return d.gitDir(ctx, root, inside)
		}
	}
	return root.At(path, d.moveAside)
}

func (d *disarming) gitDir(ctx context.Context, root *filetree.Dir, path string) error {
	dir, err := root.Sub(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	// Through a link, Git would write logs and objects anywhere.
	if err := eachLoose(dir, ".", func(parent *filetree.Dir, name string) error {
		stat, _ := parent.Stat(name)
		runs := parent.Name() == "hooks" && !strings.Contains(parent.Path, "refs/") && !strings.HasSuffix(name, ".sample")
		steers := among(strings.TrimPrefix(parent.Path, dir.Path)+name,
			"commondir config.worktree objects/info/alternates rebase-merge/git-rebase-todo rebase-merge/strategy sequencer/opts")
		if !strings.HasSuffix(name, asideSuffix) && (runs || steers || !filetree.IsRegular(&stat)) {
			return d.moveAside(parent, name)
		}
		return nil
	}); err != nil {
		return err
	}
	return d.config(ctx, dir)
}

// config keeps only the settings that cannot name a program or another folder.
func (d *disarming) config(ctx context.Context, dir *filetree.Dir) error {
	text, _, err := dir.ReadFile("config", 1<<20)
	if filetree.Absent(err) {
		return nil
	}
	var listed []byte
	if err == nil {
		listed, err = git.Repo{Dir: "/"}.Output(ctx, bytes.NewReader(text), "config", "--file", "-", "--no-includes", "--list", "-z")
	}
	var kept []setting
	all := fields(listed)
	for _, field := range all {
		v := parseSetting(field)
		isSubmodule := v.Key == "core.worktree" && strings.Contains(dir.Path, ".git/modules/") &&
			state.Within(from(filepath.Join(d.source, dir.Path), v.Value), d.source)
		if harmless(v) || isSubmodule || among(v.Key, "core.repositoryformatversion core.bare core.logallrefupdates extensions.refstorage") {
			kept = append(kept, v)
		}
	}
	if err == nil && len(kept) == len(all) {
		return nil
	}
	if err := d.moveAside(dir, "config"); err != nil {
		return err
	}
	return dir.WriteFile("config", formatConfig(kept))
}
