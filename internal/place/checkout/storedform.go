package checkout

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"

	"paddock/internal/change"
	"paddock/internal/git"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
)

// When a box's Git switches or merges, it writes a filtered file as it is
// stored, for example encrypted. Filtering that again would spoil it.

// storedForms returns the index's entries, at those of the paths that have a
// filter, whose files are exactly as they are stored.
func (r repo) storedForms(ctx context.Context, staged index, paths []string) (map[string]indexEntry, error) {
	filtered, err := r.filtersOf(ctx, r.git(), paths)
	if err != nil || len(filtered) == 0 {
		return nil, err
	}
	stored := map[string]indexEntry{}
	err = filetree.Walk(r.Tree, func(root *filetree.Dir) error {
		for _, e := range staged.entries {
			if path := string(e.path); filtered[path] != "" && e.stage() == 0 && e.describes(root, path, staged.hashSize) {
				stored[path] = e
			}
		}
		return nil
	})
	return stored, err
}

// withoutStoredForms leaves out the files that have not changed in any other way.
func (r repo) withoutStoredForms(ctx context.Context, paths []string) ([]string, error) {
	if len(r.settings.cleanFilters()) == 0 {
		return paths, nil
	}
	file, err := r.index(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := r.storedForms(ctx, file.index, paths)
	return slices.DeleteFunc(paths, func(path string) bool { return stored[path].fixed != nil }), err
}

// smudgeStoredForms does for the box what its Git could not, and reports whether
// it changed a file. It takes only what one of the user's own branches has at
// the same path, or a box could have any secret of the history decrypted.
func (e *exchange) smudgeStoredForms(ctx context.Context) (changed bool, err error) {
	file, err := e.repo.index(ctx)
	if err != nil {
		return false, err
	}
	var paths []string
	for _, entry := range file.entries {
		if path := string(entry.path); e.reaches(path) {
			paths = append(paths, path)
		}
	}
	stored, err := e.repo.storedForms(ctx, file.index, paths)
	if err != nil {
		return false, err
	}
	var left []string
	for path, entry := range stored {
		content, differs := e.repo.checkedOutForm(ctx, path, entry.id())
		switch {
		case !differs:
		case !e.usersBranchHas(ctx, path, entry.id()):
			left = append(left, path)
		default:
			if err := replaceFile(e.repo.Tree, path, content); err != nil {
				return changed, err
			}
			changed = true
		}
	}
	if len(left) > 0 {
		slices.Sort(left)
		e.Untold.add("the box's Git wrote %s as it is stored, without your filter: before you use it, delete it and run git checkout on it in %s", Some(left), e.Tree)
	}
	if changed {
		// This fails for files with changes, and refreshes the others all the same.
		_ = e.repo.changeIndex(ctx, "", "update-index", "-q", "--ignore-submodules", "--refresh")
	}
	return changed, nil
}

// checkedOutForm returns a blob as a checkout has it at path, if that is not as it is stored.
func (r repo) checkedOutForm(ctx context.Context, path, id string) (content []byte, differs bool) {
	if sizes, _ := r.bare().Sizes(ctx, []string{id}); sizes[id] > change.LargestShown {
		return nil, false
	}
	content, err := r.git().Output(ctx, nil, "cat-file", "--filters", "--path="+path, id)
	if err != nil {
		return nil, false
	}
	stored, err := r.bare().Output(ctx, nil, "cat-file", "blob", id)
	return content, err == nil && !bytes.Equal(content, stored)
}

// usersBranchHas looks at the commit that the box began on, and at the tips of
// the refs that it has not moved.
func (e *exchange) usersBranchHas(ctx context.Context, path, id string) bool {
	if strings.Contains(path, "\n") {
		return false
	}
	requests := []string{e.First + ":" + path}
	for name, commit := range e.hostRefs {
		if name != e.Branch && name != e.Handed && !slices.Contains(e.Made, name) && !strings.HasPrefix(name, heads+"dabs/") {
			requests = append(requests, commit+":"+path)
		}
	}
	if e.First == "" {
		requests = requests[1:]
	}
	found, _ := e.repo.bare().Output(ctx, strings.NewReader(lines(requests, "")), "cat-file", "--batch-check=%(objectname)")
	return slices.Contains(strings.Split(string(found), "\n"), id)
}

// replaceFile follows no link, since a box may be changing the tree.
func replaceFile(tree, path string, content []byte) error {
	return filetree.Walk(tree, func(root *filetree.Dir) error {
		return root.At(path, func(dir *filetree.Dir, name string) error {
			old, err := dir.Stat(name)
			if err != nil {
				return err
			}
			pending := ".dabs-" + rand.Text()
			file, err := dir.Create(pending)
			if err != nil {
				return err
			}
			defer func() { _ = file.Close(); _ = dir.Unlink(pending) }()
			if err := file.Chmod(os.FileMode(portable.Mode(&old) & 0o777)); err != nil {
				return err
			}
			if _, err := file.Write(content); err != nil {
				return err
			}
			return dir.Rename(pending, dir, name)
		})
	})
}

// checkNotBuiltOnStored refuses a file that a box has added to while it was as it is stored.
func (p *proposal) checkNotBuiltOnStored(ctx context.Context, path string) error {
	g := p.own.git()
	id, err := g.Run(ctx, "rev-parse", "--quiet", "--verify", ":0:"+path)
	if git.ExitedWith(err, 1) {
		return nil // it is new
	} else if err != nil {
		return err
	}
	if _, differs := p.own.checkedOutForm(ctx, path, id); !differs {
		return nil
	}
	stored, err := g.Output(ctx, nil, "cat-file", "blob", id)
	if err != nil {
		return err
	}
	var now []byte
	_ = filetree.Walk(p.Tree, func(root *filetree.Dir) (err error) {
		now, _, err = root.ReadFile(path, 2*change.LargestShown)
		return err
	})
	if len(stored) > 0 && bytes.Contains(now, stored) {
		return fmt.Errorf("nothing was landed: %s was edited while it was as Git stores it, and your filter would spoil it: "+
			"in %s, move it aside, run git checkout on it, and make the edit again", path, p.Tree)
	}
	return nil
}
