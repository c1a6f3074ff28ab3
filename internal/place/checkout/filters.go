package checkout

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/change"
	"paddock/internal/git"
)

// A clean filter, such as git-crypt's, decides what is stored of a file. A box
// has the file but not the filter, so what it would store is the clear text.
// Its Git is therefore told to store no such file, and the host checks again.

// cleanFilters names the user's clean filters. A box has Git LFS itself.
func (s settings) cleanFilters() (names []string) {
	for _, v := range s.Values {
		cleans := among(v.Shape(), "filter.*.clean filter.*.process") && v.Value != ""
		if name := v.Subsection(); cleans && name != "lfs" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// boxFilterName is the file of a box's Git directory that holds boxFilter.
const boxFilterName = "missing-filter"

// boxFilter stands in for each of the user's filters. To clean a file it gives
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

// filterStandIns are the settings that a box gets in place of the user's filters.
func (s settings) filterStandIns() (values []setting) {
	for _, name := range s.cleanFilters() {
		key, run := "filter."+name, `sh "$(git rev-parse --git-common-dir)/`+boxFilterName+`"`
		values = append(values,
			setting{Key: key + ".clean", Value: run + " clean %f"},
			setting{Key: key + ".smudge", Value: run + " smudge %f"},
			setting{Key: key + ".required", Value: "true"})
	}
	return values
}

// canRunFilter is false for a filter whose program a box could have written.
func (r repo) canRunFilter(name string) bool {
	return !slices.ContainsFunc(r.settings.Values, func(v setting) bool {
		return strings.HasPrefix(v.Key, "filter.") && v.Subsection() == name && git.NamesProgram(v) &&
			(v.Value == git.FailingProgram || r.namesBoxFile(v.Value))
	})
}

// insistOnFilters makes a filter that fails stop Git, which would otherwise store the file as it is.
func (r repo) insistOnFilters(g git.Repo) git.Repo {
	for _, name := range r.settings.cleanFilters() {
		if r.canRunFilter(name) {
			g = g.WithConfig("filter." + name + ".required=true")
		}
	}
	return g
}

// filtersOf returns the user's clean filter for each of the paths that has one,
// by the attributes that g sees.
func (r repo) filtersOf(ctx context.Context, g git.Repo, paths []string) (map[string]string, error) {
	names, found := r.settings.cleanFilters(), map[string]string{}
	if len(names) == 0 || len(paths) == 0 {
		return found, nil
	}
	answers, err := g.Fields(ctx, strings.NewReader(joinFields(paths)), "check-attr", "-z", "--stdin", "filter")
	for answer := range slices.Chunk(answers, 3) {
		if slices.Contains(names, answer[2]) {
			found[answer[0]] = answer[2]
		}
	}
	return found, err
}

// withAttributesOf gives git only the attributes of a commit or tree.
func (r repo) withAttributesOf(ctx context.Context, tree string, use func(git.Repo) error) error {
	return change.WithAttributes(ctx, r.bare(), tree, func(scratch string) error {
		return use(r.git().WithTree(scratch).WithIndex(filepath.Join(scratch, "no-index")))
	})
}

// filtersAt is filtersOf by the attributes of a commit.
func (r repo) filtersAt(ctx context.Context, commit string, paths []string) (filters map[string]string, err error) {
	err = r.withAttributesOf(ctx, commit, func(g git.Repo) error {
		filters, err = r.filtersOf(ctx, g, paths)
		return err
	})
	return filters, err
}

// checkedOut returns the differences at filtered paths of a tree as the user's
// checkout would have them, so that a change to an encrypted file can be read.
// r must write to a scratch folder.
func (r repo) checkedOut(ctx context.Context, tree string, stored []git.Difference) (readable []git.Difference, err error) {
	if len(r.settings.cleanFilters()) == 0 {
		return nil, nil
	}
	var paths []string
	for _, d := range stored {
		paths = append(paths, d.Path)
	}
	err = r.withAttributesOf(ctx, tree, func(g git.Repo) error {
		filters, err := r.filtersOf(ctx, g, paths)
		for _, d := range stored {
			if filters[d.Path] == "" {
				continue
			}
			d.Old, d.New = smudged(ctx, g, d.Path, d.Old), smudged(ctx, g, d.Path, d.New)
			// If only the stored form changes, that is what there is to show.
			if d.Old != d.New {
				readable = append(readable, d)
			}
		}
		return err
	})
	return readable, err
}

// smudged stores a file's content as a checkout has it. If the filter fails, it stays as it is.
func smudged(ctx context.Context, g git.Repo, path string, stored git.Entry) git.Entry {
	if stored.Mode != git.File && stored.Mode != git.Executable {
		return stored
	}
	content, err := g.Output(ctx, nil, "cat-file", "--filters", "--path="+path, stored.ID)
	if err != nil || len(content) > change.LargestShown {
		return stored
	}
	id, err := g.Output(ctx, bytes.NewReader(content), "hash-object", "-w", "--no-filters", "--stdin")
	if err != nil {
		return stored
	}
	return git.Entry{Mode: stored.Mode, ID: strings.TrimSpace(string(id))}
}

// A namedBlob is content at a path.
type namedBlob struct{ path, id string }

// checkNoneFiltered refuses a box's new content at a path that has a filter. The
// box can edit the attributes, so those that it was first given count too.
func (p *private) checkNoneFiltered(ctx context.Context, r repo, blobs []namedBlob) error {
	if len(r.settings.cleanFilters()) == 0 || len(blobs) == 0 {
		return nil
	}
	var paths, ids []string
	for _, blob := range blobs {
		paths, ids = append(paths, blob.path), append(ids, blob.id)
	}
	known, err := r.bare().Sizes(ctx, ids)
	if err != nil {
		return err
	}
	now, err := r.filtersOf(ctx, r.git(), paths)
	if err != nil {
		return err
	}
	// That commit may have been rewritten and collected since.
	atFirst, _ := r.filtersAt(ctx, p.firstCommit(ctx, r), paths)
	var unfiltered []string
	for _, blob := range blobs {
		if _, isKnown := known[blob.id]; !isKnown && now[blob.path]+atFirst[blob.path] != "" {
			unfiltered = append(unfiltered, blob.path)
		}
	}
	if len(unfiltered) == 0 {
		return nil
	}
	slices.Sort(unfiltered)
	return fmt.Errorf("it stored %s without your Git filter: in a box on %s, take that out of the commits and the index with git reset, and leave it uncommitted",
		Some(slices.Compact(unfiltered)), p.Tree)
}

func (p *private) firstCommit(ctx context.Context, r repo) string {
	if p.First != "" {
		return p.First
	}
	tip, _ := r.tip(ctx)
	return tip
}

// checkFiltered refuses to land a file that has not passed the filter which the base gives it.
func (p *proposal) checkFiltered(ctx context.Context) error {
	if len(p.own.settings.cleanFilters()) == 0 || !isRealDir(p.Tree) {
		return nil
	}
	paths := slices.Clone(p.review.HistoryOnly)
	for _, file := range p.review.Files {
		if file.Status != "deleted" {
			paths = append(paths, file.Path)
		}
	}
	wanted, err := p.parent.filtersAt(ctx, p.review.Base, paths)
	if err != nil {
		return err
	}
	applied, err := p.own.filtersOf(ctx, p.own.git(), paths)
	if err != nil {
		return err
	}
	for _, path := range paths {
		switch name := applied[path]; {
		case wanted[path] != "" && wanted[path] != name:
			return fmt.Errorf("nothing was landed: %s stores %s through the filter %s, and the .gitattributes of %s does not: put that line back, or merge the branch yourself",
				short(p.onto), path, wanted[path], p.Node)
		case name != "" && !p.own.canRunFilter(name) && slices.Contains(p.files.uncommitted, path):
			return fmt.Errorf("nothing was landed: %s needs the filter %s, whose program a box could have changed: read that program, then commit the file yourself in %s",
				path, name, p.Tree)
		case name != "" && slices.Contains(p.files.uncommitted, path):
			if err := p.checkNotBuiltOnStored(ctx, path); err != nil {
				return err
			}
		}
	}
	return nil
}
