package gitrepo

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/sys/filetree"
)

// A clean filter, such as git-crypt's, decides what is stored of a file. A box
// has the file but not the filter, so what it would store is the clear text.
// Its Git is therefore told to store no such file, and the host checks again.

// CleanFilters names the user's clean filters. A box has Git LFS itself.
func (s Settings) CleanFilters() (names []string) {
	for _, v := range s.Values {
		cleans := git.OneOf(v.Shape(), "filter.*.clean filter.*.process") && v.Value != ""
		if name := v.Subsection(); cleans && name != "lfs" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// CanRunFilter is false for a filter whose program a box could have written.
func (r Repo) CanRunFilter(name string) bool {
	return !slices.ContainsFunc(r.Settings.Values, func(v git.Setting) bool {
		return strings.HasPrefix(v.Key, "filter.") && v.Subsection() == name && git.NamesProgram(v) &&
			(v.Value == git.FailingProgram || r.namesBoxFile(v.Value))
	})
}

// InsistOnFilters makes a filter that fails stop Git, which would otherwise store the file as it is.
func (r Repo) InsistOnFilters(g git.Repo) git.Repo {
	for _, name := range r.Settings.CleanFilters() {
		if r.CanRunFilter(name) {
			g = g.WithConfig("filter." + name + ".required=true")
		}
	}
	return g
}

// FiltersOf returns the user's clean filter for each of the paths that has one,
// by the attributes that g sees.
func (r Repo) FiltersOf(ctx context.Context, g git.Repo, paths []string) (map[string]string, error) {
	return FiltersAmong(ctx, g, r.Settings.CleanFilters(), paths)
}

// FiltersAmong is FiltersOf for the filters of the given names.
func FiltersAmong(ctx context.Context, g git.Repo, names, paths []string) (map[string]string, error) {
	found := map[string]string{}
	if len(names) == 0 || len(paths) == 0 {
		return found, nil
	}
	answers, err := g.Fields(ctx, strings.NewReader(git.JoinFields(paths)), "check-attr", "-z", "--stdin", "filter")
	for answer := range slices.Chunk(answers, 3) {
		if slices.Contains(names, answer[2]) {
			found[answer[0]] = answer[2]
		}
	}
	return found, err
}

// FiltersAt is FiltersOf by the attributes of a commit.
func (r Repo) FiltersAt(ctx context.Context, commit string, paths []string) (filters map[string]string, err error) {
	err = r.Git().WithAttributes(ctx, commit, func(g git.Repo) error {
		filters, err = r.FiltersOf(ctx, g, paths)
		return err
	})
	return filters, err
}

// When a box's Git switches or merges, it writes a filtered file as it is
// stored, for example encrypted. Filtering that again would spoil it.

// StoredForms returns the index's entries, at those of the paths that have a
// filter, whose files are exactly as they are stored.
func (r Repo) StoredForms(ctx context.Context, staged gitindex.Index, paths []string) (map[string]gitindex.Entry, error) {
	filtered, err := r.FiltersOf(ctx, r.Git(), paths)
	if err != nil || len(filtered) == 0 {
		return nil, err
	}
	stored := map[string]gitindex.Entry{}
	err = filetree.Walk(r.Tree, func(root *filetree.Dir) error {
		for _, e := range staged.Entries {
			if path := string(e.Path); filtered[path] != "" && e.Stage() == 0 && e.Describes(root, path) {
				stored[path] = e
			}
		}
		return nil
	})
	return stored, err
}

// WithoutStoredForms leaves out the paths whose files are in their stored form,
// and so only seem to have changed.
func (r Repo) WithoutStoredForms(ctx context.Context, paths []string) ([]string, error) {
	if len(r.Settings.CleanFilters()) == 0 {
		return paths, nil
	}
	file, err := r.Index(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := r.StoredForms(ctx, file.Index, paths)
	return slices.DeleteFunc(paths, func(path string) bool { return stored[path].Path != nil }), err
}

// CheckedOutForm returns a blob as a checkout has it at path, if that is not as it is stored.
func (r Repo) CheckedOutForm(ctx context.Context, path, id string) (content []byte, differs bool) {
	if sizes, _ := r.Bare().Sizes(ctx, []string{id}); sizes[id] > git.LargestInMemory {
		return nil, false
	}
	content, err := r.Git().CheckedOutBlob(ctx, path, id)
	if err != nil {
		return nil, false
	}
	stored, err := r.Bare().Blob(ctx, id)
	return content, err == nil && !bytes.Equal(content, stored)
}
