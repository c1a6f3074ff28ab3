package agent

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// errOthersLink is a link that the user may not have made. Following it would let
// a box, or the author of a skill, choose which of the user's files a box gets.
var errOthersLink = errors.New("the link is someone else's")

// follow returns a path free of links, if the user can be taken to have made those on the way.
func (c *copier) follow(path string) (string, error) {
	var links []string
	resolved, err := filetree.FollowLinks(path, func(link, _ string) error {
		links = append(links, link)
		return nil
	})
	if err != nil {
		return "", err
	}
	for _, link := range links {
		if c.isByBox(link) || c.leavesRepository(link, resolved) && !isForAgents(resolved) {
			return "", errOthersLink
		}
	}
	return resolved, nil
}

func (c *copier) isByBox(link string) bool {
	var stat unix.Stat_t
	return unix.Lstat(link, &stat) != nil || c.writer(link, filestamp.Of(&stat).Changed) != ""
}

// leavesRepository is false for the repository that has the user's home or an agent's folder, which is their own.
func (c *copier) leavesRepository(link, resolved string) bool {
	repository, inRepository := gitrepo.Root(filepath.Dir(link))
	return inRepository && !state.Within(resolved, repository) &&
		!slices.ContainsFunc(c.wholes, func(whole string) bool { return state.Within(whole, repository) })
}

// isForAgents knows what a repository of dotfiles links to elsewhere: instructions, and skills.
func isForAgents(path string) bool {
	return filetree.Exists(filepath.Join(path, "SKILL.md")) || strings.HasSuffix(path, ".md") && !filetree.IsRealDir(path)
}
