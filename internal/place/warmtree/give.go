package warmtree

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// Give copies the warm files into a checkout, and dates its tracked files so that
// build tools see only those as new which differ from setup's. A warm file never
// takes the place of a tracked one, and is left out if the checkout does not ignore it.
func (f *Files) Give(ctx context.Context, c Checkout) error {
	index, err := c.readIndex()
	if err != nil {
		return err
	}
	compared, err := f.compare(index.Index, c.Rules)
	if err != nil {
		return err
	}
	submodules := index.Submodules()
	copier := filetree.Copier{Skip: func(name string) bool {
		// Git would obey such a file when it next writes the tracked ones beside it.
		steersGit := path.Base(name) == ".gitattributes" && compared.isTrackedFolder(path.Dir(name))
		return steersGit || slices.Contains(submodules, name)
	}}
	if err := copier.Missing(ctx, f.Root(), c.Tree); err != nil {
		return explainCopy(c.Tree, err)
	}
	if !compared.ignoresAlike {
		if err := dropUnignored(ctx, c); err != nil {
			return err
		}
	}
	if err := compared.setTimes(c, index); err != nil {
		return err
	}
	return f.checkWhole()
}

func explainCopy(tree string, err error) error {
	return gitrepo.ExplainFullDisk(tree, fmt.Errorf("copy the warm files: %w", err))
}

// Redate dates the tracked files of a checkout that has the warm files, and that Git has changed since.
func (f *Files) Redate(c Checkout) error {
	index, err := c.readIndex()
	if err != nil {
		return err
	}
	compared, err := f.compare(index.Index, c.Rules)
	if err != nil {
		return err
	}
	return compared.setTimes(c, index)
}

// dropUnignored deletes the warm files that would otherwise pass for the task's work.
func dropUnignored(ctx context.Context, c Checkout) error {
	paths, err := c.Git.Fields(ctx, nil, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	return filetree.Walk(c.Tree, func(root *filetree.Dir) error {
		for _, name := range paths {
			if err := root.At(strings.TrimSuffix(name, "/"), (*filetree.Dir).Remove); err != nil {
				return err
			}
		}
		for _, name := range paths {
			removeEmptyParents(root, name)
		}
		return nil
	})
}

func removeEmptyParents(root *filetree.Dir, name string) {
	for folder := filepath.Dir(filepath.Clean(name)); folder != "."; folder = filepath.Dir(folder) {
		if root.At(folder, (*filetree.Dir).Unlink) != nil {
			return
		}
	}
}
