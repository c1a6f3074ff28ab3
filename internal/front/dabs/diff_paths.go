package dabs

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box"
	"paddock/internal/change"
	"paddock/internal/sys/state"
)

// narrow keeps only those files of a proposal that the typed paths mean. It returns
// literal paths from the top of the place, which mean the same files to Git.
func narrow(p *box.Proposal, typed []string) ([]string, error) {
	top, here := foldersFor(p)
	var literal []string
	kept := map[string]bool{}
	for _, word := range typed {
		absolute := word
		if !filepath.IsAbs(word) {
			absolute = filepath.Join(here, word)
		}
		pattern, err := filepath.Rel(top, absolute)
		if err != nil || !filepath.IsLocal(pattern) {
			return nil, fmt.Errorf("%s is outside the files of %s: give a path inside the project", word, p.Place.ID)
		}
		literal = append(literal, pattern)
		for _, file := range p.Files {
			names := slices.DeleteFunc([]string{file.Path, file.OldPath}, func(name string) bool { return name == "" })
			if !slices.ContainsFunc(names, func(name string) bool { return means(pattern, name) }) {
				continue
			}
			kept[file.Path] = true
			// Git sees a rename only when it is given both names.
			literal = append(literal, slices.DeleteFunc(names, func(name string) bool { return isUnder(pattern, name) })...)
		}
	}
	p.Files = slices.DeleteFunc(p.Files, func(file change.File) bool { return !kept[file.Path] })
	return literal, nil
}

// foldersFor returns the folder that stands for the top of a place's files, and the one
// that paths start from. As in Git, that is the current one, unless it lies elsewhere.
func foldersFor(p *box.Proposal) (top, here string) {
	here, _ = os.Getwd()
	here, _ = state.RealPath(here)
	if isCopy := p.Place.Worktree == nil; isCopy && state.Within(here, p.Onto) {
		return p.Onto, here
	} else if isCopy {
		return p.Onto, p.Onto
	}
	for top = here; top != filepath.Dir(top); top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			return top, here
		}
	}
	return box.Location(p.Place), box.Location(p.Place)
}

func isUnder(folder, name string) bool {
	return folder == "." || name == folder || strings.HasPrefix(name, folder+"/")
}

// means reports whether a path or pattern covers a file. As in Git, a star also matches slashes.
func means(pattern, name string) bool {
	const standIn = "\x00" // no path has it
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", standIn), strings.ReplaceAll(name, "/", standIn))
	return matched || isUnder(pattern, name)
}

// narrowStrictly is narrow for a landing, where a mistyped path must not go unnoticed.
func narrowStrictly(p *box.Proposal, typed []string) ([]string, error) {
	all := p.Files
	for _, word := range typed {
		p.Files = slices.Clone(all)
		if _, err := narrow(p, []string{word}); err != nil {
			return nil, err
		} else if len(p.Files) == 0 {
			return nil, fmt.Errorf("%s changes nothing at %s, so nothing was landed: see dabs diff %[1]s --stat", p.Place.ID, word)
		}
	}
	p.Files = all
	return narrow(p, typed)
}
