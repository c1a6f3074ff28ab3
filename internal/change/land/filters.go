package land

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
)

// checkFiltered refuses to land a file that has not passed the filter which the base gives it.
func (p *branchLanding) checkFiltered(ctx context.Context) error {
	if len(p.OwnRepo.Settings.CleanFilters()) == 0 || !filetree.IsRealDir(p.Tree) {
		return nil
	}
	paths := slices.Clone(p.set.HistoryOnly)
	for _, file := range p.set.Files {
		if file.Status != "deleted" {
			paths = append(paths, file.Path)
		}
	}
	wanted, err := p.ParentRepo.FiltersAt(ctx, p.set.Base, paths)
	if err != nil {
		return err
	}
	applied, err := p.OwnRepo.FiltersOf(ctx, p.OwnRepo.Git(), paths)
	if err != nil {
		return err
	}
	for _, path := range paths {
		switch name := applied[path]; {
		case wanted[path] != "" && wanted[path] != name:
			return fmt.Errorf("nothing was landed: %s stores %s through the filter %s, and the .gitattributes of %s does not: put that line back, or merge the branch yourself",
				git.ShortName(p.OntoRef), path, wanted[path], p.Node)
		case name != "" && !p.OwnRepo.CanRunFilter(name) && slices.Contains(p.Files.Uncommitted, path):
			return fmt.Errorf("nothing was landed: %s needs the filter %s, whose program a box could have changed: read that program, then commit the file yourself in %s",
				path, name, p.Tree)
		case name != "" && slices.Contains(p.Files.Uncommitted, path):
			if err := p.checkNotBuiltOnStored(ctx, path); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkNotBuiltOnStored refuses a file that a box has edited while it was in its
// stored form, for example encrypted. The filter would encrypt that part again.
func (p *branchLanding) checkNotBuiltOnStored(ctx context.Context, path string) error {
	g := p.OwnRepo.Git()
	id, err := g.Run(ctx, "rev-parse", "--quiet", "--verify", ":0:"+path)
	if git.ExitedWith(err, 1) {
		return nil // it is new
	} else if err != nil {
		return err
	}
	if _, differs := p.OwnRepo.CheckedOutForm(ctx, path, id); !differs {
		return nil
	}
	stored, err := g.Blob(ctx, id)
	if err != nil {
		return err
	}
	now, _ := filetree.ReadBelow(p.Tree, path, 2*git.LargestInMemory)
	if len(stored) > 0 && bytes.Contains(now, stored) {
		return fmt.Errorf("nothing was landed: %s was edited while it was as Git stores it, and your filter would spoil it: "+
			"in %s, move it aside, run git checkout on it, and make the edit again", path, p.Tree)
	}
	return nil
}
