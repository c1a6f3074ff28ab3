// Package change works out what landing some work would do to its base, and
// describes that for a person. It looks at the result of the merge, not at what
// the work did by itself: after a rename on the base, those differ.
//
// dabs and dim both show and land through a Set, so what lands is what was shown.
package change

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/docker/go-units"

	"paddock/internal/git"
	"paddock/internal/sys/visible"
)

// A Set is everything that a landing would bring.
type Set struct {
	Merge
	Files []File
	History

	repo git.Repo
	host Host
	// shownFrom and shownTo are the compared trees as a checkout has them, without the files that are too large.
	shownFrom, shownTo string
	// asText are files whose lines are shown although Git takes them for binary.
	asText []string
	// onlyPointers are the files in Git LFS whose content is not shown.
	onlyPointers []string
}

// A Host is what is known of the machine and the repository that a change lands on.
type Host struct {
	// Folder is where the compared trees lie in the repository, if not at its top.
	Folder string
	// Hooks is the folder of Git hooks, if that lies in the tree.
	Hooks string
	// Runs says of further files why the machine would run or obey them.
	Runs map[string]string
	// Signs says that commits are expected to be signed.
	Signs bool
	// GitDirs are the Git directories in which Git LFS may have the content of a file.
	GitDirs []string
	// CheckedOut, if set, returns those of the differences that look otherwise in
	// a checkout than in the repository, as encrypted files do, in that form.
	CheckedOut func(ctx context.Context, stored []git.Difference) ([]git.Difference, error)
}

// Describe lists what a merge changes. The repository must have no working
// tree with attributes, which could make a file look binary.
func Describe(ctx context.Context, repo git.Repo, m Merge, host Host) (*Set, error) {
	s := &Set{Merge: m, repo: repo.WithoutIndex(), host: host}
	differences, err := m.Differences(ctx, s.repo)
	if err != nil {
		return nil, err
	}
	// Each of the two waits for several runs of Git, and neither needs the other.
	var reading sync.WaitGroup
	var historyErr error
	if m.Head != "" {
		reading.Go(func() { s.History, historyErr = readHistory(ctx, s.repo, m, differences, host.Signs) })
	}
	err = s.listFiles(ctx, differences, host)
	reading.Wait()
	if err != nil {
		return nil, err
	}
	return s, historyErr
}

// Paths lists the changed paths, with both names of a renamed file.
func (s *Set) Paths() []string {
	paths := []string{}
	for _, file := range s.Files {
		if file.OldPath != "" {
			paths = append(paths, file.OldPath)
		}
		paths = append(paths, file.Path)
	}
	return paths
}

// Warnings says what would land that no diff shows. A squash lands no history,
// and so has fewer.
func (s *Set) Warnings(squash bool) []string {
	warnings := []string{}
	for _, file := range s.Files {
		if file.TooLarge > 0 {
			size := units.BytesSize(float64(file.TooLarge))
			warnings = append(warnings, fmt.Sprintf("%s is %s, and too large to show (%s)", visible.Line(file.Path), file.Status, size))
		}
	}
	if len(s.onlyPointers) > 0 {
		warnings = append(warnings, "only the Git LFS pointers of these files are shown: "+visible.Line(strings.Join(s.onlyPointers, ", ")))
	}
	if squash {
		return warnings
	}
	if len(s.HistoryOnly) > 0 {
		warnings = append(warnings, "these files are in the commits and not in the result, so they would land unseen in the history; "+
			"--squash leaves them out: "+visible.Line(strings.Join(s.HistoryOnly, ", ")))
	}
	if s.Unsigned {
		warnings = append(warnings, "unsigned commits would land in a repository that signs its commits")
	}
	return warnings
}
