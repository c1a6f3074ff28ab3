// Package dependency says which packages a change adds, removes or moves to
// another version, going by the manifests and lock files among its files.
package dependency

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"paddock/internal/change"
	"paddock/internal/git"
)

// A File is a changed manifest or lock file.
type File struct {
	Path     string
	Packages []Package
	// IsUnread says that its form was not understood, so only its diff tells what changed.
	IsUnread bool
}

// A Package has the versions or sources that a file asked for, and now asks for. One of them may be empty.
type Package struct{ Name, Before, After string }

// Changed lists the files of a change in which dependencies differ.
func Changed(ctx context.Context, set *change.Set) ([]File, error) {
	var files []File
	for _, file := range set.Files {
		read, isKnown := readerOf(file.Path)
		if !isKnown {
			continue
		}
		if read == nil || file.Binary {
			files = append(files, File{Path: file.Path, IsUnread: true})
			continue
		}
		before, after := file.Entries()
		// A file that gets this name only now has asked for nothing so far.
		if _, wasKnown := readerOf(file.OldPath); file.OldPath != "" && !wasKnown {
			before = git.Entry{}
		}
		contents, err := set.Contents(ctx, []git.Entry{before, after}, git.LargestInMemory)
		if err != nil {
			return nil, err
		}
		packages, err := compare(read, contents[0], contents[1])
		if err != nil || len(packages) > 0 {
			files = append(files, File{Path: file.Path, Packages: packages, IsUnread: err != nil})
		}
	}
	return files, nil
}

// A listing has the versions of each package. A lock file may hold several of one.
type listing map[string][]string

func (l listing) add(name, version string) {
	if version = strings.TrimSpace(version); version == "" {
		version = "any"
	}
	l[name] = append(l[name], version)
}

func (l listing) versions(name string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(l[name]))), ", ")
}

func list(read reader, content []byte) (listing, error) {
	found := listing{}
	content = bytes.TrimPrefix(content, []byte("\ufeff"))
	if len(content) == 0 {
		return found, nil
	}
	return found, read(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), found)
}

func compare(read reader, before, after []byte) ([]Package, error) {
	was, err := list(read, before)
	if err != nil {
		return nil, err
	}
	now, err := list(read, after)
	if err != nil {
		return nil, err
	}
	all := maps.Clone(was)
	maps.Copy(all, now)
	var packages []Package
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if p := (Package{name, was.versions(name), now.versions(name)}); p.Before != p.After {
			packages = append(packages, p)
		}
	}
	return packages, nil
}
