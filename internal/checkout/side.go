package checkout

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/filetree"
)

// A sideTip is a commit that a box reaches by a name that the host lacks.
type sideTip struct{ label, commit string }

// sideTips lists the box's stashes, detached HEADs, and branches and tags that
// were not carried. The private has just been synced.
func (p *private) sideTips() (tips []sideTip) {
	for _, name := range slices.Sorted(maps.Keys(p.Own)) {
		if p.Own[name] != "" && !strings.HasPrefix(name, remotes) {
			tips = append(tips, sideTip{strings.TrimPrefix(short(name), "refs/"), p.Own[name]})
		}
	}
	_ = filetree.Walk(p.boxGit(), func(box *filetree.Dir) error {
		files := []string{"HEAD"}
		_ = box.Each([]string{"worktrees"}, func(dir *filetree.Dir) error {
			entries, err := dir.Read()
			for _, entry := range entries {
				files = append(files, dir.Path+entry.Name+"/HEAD")
			}
			return err
		})
		for _, file := range files {
			if head, _ := readValue(box, file); isObjectID(head) && head != p.Head {
				tips = append(tips, sideTip{"detached", head})
			}
		}
		for _, file := range []string{"rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"} {
			if stash, _ := readValue(box, file); isObjectID(stash) {
				tips = append(tips, sideTip{"stash", stash})
			}
		}
		log, _, _ := box.ReadFile("logs/refs/stash", largestFile)
		for line := range strings.Lines(string(log)) {
			if words := strings.Fields(line); len(words) > 1 && isObjectID(words[1]) {
				tips = append(tips, sideTip{"stash", words[1]})
			}
		}
		return nil
	})
	return tips
}

// keep puts each tip that the host cannot reach on a new branch, and says so.
func (p *private) keep(ctx context.Context, r repo, tips []sideTip) error {
	all, err := r.refs(ctx)
	if err != nil {
		return err
	}
	var wanted []string
	for _, tip := range tips {
		wanted = append(wanted, tip.commit)
	}
	if err := p.importObjects(ctx, r, wanted, slices.Collect(maps.Values(all))); err != nil {
		return err
	}
	for _, tip := range tips {
		commit, err := r.bare().Run(ctx, "rev-list", "-1", tip.commit, "--not", "--branches", "--tags", "--remotes")
		if err != nil {
			return err
		} else if commit == "" {
			continue
		}
		aside, err := p.setAside(ctx, r, tip.label, commit)
		if err != nil {
			return err
		}
		p.Untold.add("the box's %s is kept as the branch %s", describe(tip.label), aside)
	}
	return nil
}

func describe(label string) string {
	switch label {
	case "stash":
		return label
	case "detached":
		return "detached HEAD"
	}
	return "work on " + label
}

// closeLive saves all that a live mount's private directory alone holds.
func (s Store) closeLive(ctx context.Context, p *private) error {
	if p.ReadOnly {
		return nil
	}
	if tips := p.sideTips(); len(tips) > 0 {
		r, err := s.open(ctx, p.location)
		if err == nil {
			err = p.keep(ctx, r, tips)
		}
		if err != nil {
			return fmt.Errorf("keep the box's other commits: %w", err)
		}
	}
	var dropped []string
	for _, name := range slices.Sorted(maps.Keys(p.Own)) {
		if !strings.HasPrefix(name, remotes) {
			dropped = append(dropped, strings.TrimPrefix(short(name), "refs/"))
		}
	}
	if len(dropped) > 0 {
		p.Untold.add("the box changed these only for itself, and yours are as they were: %s", Some(dropped))
	}
	if exists(filepath.Join(p.boxGit(), "rebase-merge")) || exists(filepath.Join(p.boxGit(), "rebase-apply")) {
		p.Untold.add("the box left a rebase unfinished in %s; the branch is as it was before the rebase, and git switch -f BRANCH goes back to it", p.Tree)
	}
	return nil
}
