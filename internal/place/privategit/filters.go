package privategit

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
)

// smudgeStoredForms runs the user's filter on the files that the box's Git wrote in
// their stored form, and reports whether it changed any. It takes only content that
// one of the user's own branches has at the same path. Otherwise a box could have
// any secret of the history decrypted.
func (e *syncer) smudgeStoredForms(ctx context.Context) (changed bool, err error) {
	file, err := e.repo.Index(ctx)
	if err != nil {
		return false, err
	}
	var paths []string
	for _, entry := range file.Entries {
		if path := string(entry.Path); e.canWrite(path) {
			paths = append(paths, path)
		}
	}
	stored, err := e.repo.StoredForms(ctx, file.Index, paths)
	if err != nil {
		return false, err
	}
	var left []string
	for path, entry := range stored {
		content, differs := e.repo.CheckedOutForm(ctx, path, entry.ID())
		switch {
		case !differs:
		case !e.usersBranchHas(ctx, path, entry.ID()):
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
		e.Pending.Add("the box's Git wrote %s as it is stored, without your filter: before you use it, delete it and run git checkout on it in %s", place.FirstFew(left), e.Tree)
	}
	if changed {
		// This fails for files with changes, and refreshes the others all the same.
		_ = e.repo.ChangeIndex(ctx, "", "update-index", "-q", "--ignore-submodules", "--refresh")
	}
	return changed, nil
}

// usersBranchHas reports whether a blob is at path in the commit that the box began
// on, or at the tip of a ref that the box has not moved.
func (e *syncer) usersBranchHas(ctx context.Context, path, id string) bool {
	if strings.Contains(path, "\n") {
		return false
	}
	var requests []string
	if e.First != "" {
		requests = append(requests, e.First+":"+path)
	}
	for name, commit := range e.hostRefs {
		if name != e.Branch && name != e.UsersBranch && !slices.Contains(e.Made, name) && !strings.HasPrefix(name, git.Heads+"dabs/") {
			requests = append(requests, commit+":"+path)
		}
	}
	found, _ := e.repo.Bare().Present(ctx, requests)
	return slices.Contains(found, id)
}

// replaceFile gives a file new content. It follows no link, since a box may be changing the tree.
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
			defer file.Close()
			defer func() { _ = dir.Unlink(pending) }()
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

// boxFilterName is the file of a box's Git directory that holds boxFilter.
const boxFilterName = "missing-filter"

// boxFilter is what a box runs in place of each of the user's filters. To clean a file it gives
// the blob that the index has, as long as the file has the size that the index
// knows. For any other file it fails.
const boxFilter = `if [ "$1" = smudge ]; then
	echo "dabs: this box lacks the Git filter of $2, so that file is now as Git stores it. Do not edit it until the host has put it right." >&2
	exec cat
fi
unset GIT_INDEX_FILE
size=$(git --literal-pathspecs ls-files --debug -- "$2" | sed -n 's/^ *size: \([0-9]*\).*/\1/p')
if [ "$size" = 0 ] || [ "$size" = $(wc -c) ]; then
	exec git cat-file blob ":0:$2"
fi
echo "dabs: $2 needs a Git filter that this box lacks, so it cannot be staged here. Leave it as it is: the host commits it." >&2
exit 1
`

// boxFilterSettings are the settings that a box gets in place of the user's filters.
func boxFilterSettings(s gitrepo.Settings) (values []git.Setting) {
	for _, name := range s.CleanFilters() {
		key, run := "filter."+name, `sh "$(git rev-parse --git-common-dir)/`+boxFilterName+`"`
		values = append(values,
			git.Setting{Key: key + ".clean", Value: run + " clean %f"},
			git.Setting{Key: key + ".smudge", Value: run + " smudge %f"},
			git.Setting{Key: key + ".required", Value: "true"})
	}
	return values
}

// checkNoneFiltered refuses a box's new content at a path that has a filter. The
// box can edit the attributes, so those that it was first given count too.
func (p *Dir) checkNoneFiltered(ctx context.Context, r gitrepo.Repo, changes []git.Difference) error {
	blobs := slices.DeleteFunc(slices.Clone(changes), func(d git.Difference) bool { return !d.New.Mode.IsFile() })
	if len(r.Settings.CleanFilters()) == 0 || len(blobs) == 0 {
		return nil
	}
	var paths, ids []string
	for _, blob := range blobs {
		paths, ids = append(paths, blob.Path), append(ids, blob.New.ID)
	}
	known, err := r.Bare().Sizes(ctx, ids)
	if err != nil {
		return err
	}
	now, err := r.FiltersOf(ctx, r.Git(), paths)
	if err != nil {
		return err
	}
	// That commit may have been rewritten and collected since.
	atFirst, _ := r.FiltersAt(ctx, p.firstCommit(ctx, r), paths)
	var unfiltered []string
	for _, blob := range blobs {
		if _, isKnown := known[blob.New.ID]; !isKnown && now[blob.Path]+atFirst[blob.Path] != "" {
			unfiltered = append(unfiltered, blob.Path)
		}
	}
	if len(unfiltered) == 0 {
		return nil
	}
	slices.Sort(unfiltered)
	return fmt.Errorf("it stored %s without your Git filter: in a box on %s, take that out of the commits and the index with git reset, and leave it uncommitted",
		place.FirstFew(slices.Compact(unfiltered)), p.Tree)
}

func (p *Dir) firstCommit(ctx context.Context, r gitrepo.Repo) string {
	if p.First != "" {
		return p.First
	}
	tip, _ := r.Tip(ctx)
	return tip
}
