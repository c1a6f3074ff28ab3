package box

import (
	"context"
	"encoding/json"
	"path"
	"slices"

	"paddock/internal/box/node"
	"paddock/internal/change/check"
	"paddock/internal/place"
	"paddock/internal/place/dircopy"
	"paddock/internal/place/worktree"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/state"
)

// This file tells a listing how a place's work would fare if it were landed now.
// It fetches nothing, and merges only when something has changed since the last listing.

// A Measure is a place's work as a listing sees it. A copy has only a Size.
type Measure struct {
	worktree.Measure
	Place node.Node
	// Branch is the present name of its branch.
	Branch string
}

// Measure runs no Git while nothing has changed.
func (pl *Places) Measure(ctx context.Context, n node.Node) (m Measure, err error) {
	m.Place = n
	if !isReady(n) {
		return m, nil
	}
	files, err := pl.readPlace(n)
	if err != nil {
		return m, err
	}
	switch files := files.(type) {
	case *dircopy.Copy:
		m.Size, err = files.Size()
	case *worktree.Worktree:
		m.Measure, err = files.Measure(ctx)
		m.Branch = files.Branch
	}
	return m, err
}

func (pl *Places) readPlace(n node.Node) (place.Derived, error) {
	if isOurWorktree(n) {
		return worktree.Read(pl.git, layoutOf(n), n.Worktree.Repo)
	}
	return dircopy.Open(pl.git, gitDirOf(n))
}

// glanceAt is Review for a listing.
func (pl *Places) glanceAt(ctx context.Context, n node.Node) (*Proposal, error) {
	files, err := pl.readPlace(n)
	if err != nil {
		return nil, err
	}
	review, err := pl.onlyMerge(ctx, files)
	return &Proposal{review, n, pl}, err
}

// An Outlook is what stands between some work and its landing.
type Outlook struct {
	Check        check.Status `json:"check"`
	FailedChecks []string     `json:"failedChecks"`
	// Conflicts are the files in which it conflicts with its base.
	Conflicts []string `json:"conflicts"`
	// IsMerging says that those have markers already, and wait to be resolved.
	IsMerging bool `json:"merging,omitempty"`
}

// A knownMerge is what was found when a place's work was last merged for a listing.
type knownMerge struct {
	Of        string
	Key       string // of its verdict
	Conflicts []string
	IsMerging bool
}

// Outlook says nothing of work that cannot be read.
func (pl *Places) Outlook(ctx context.Context, m Measure) Outlook {
	outlook, verdicts := Outlook{FailedChecks: []string{}, Conflicts: []string{}}, ChecksOf(m.Place)
	if m.Files == 0 || (!m.IsBehind() && verdicts.IsEmpty()) {
		return outlook
	}
	cache := pl.git.CachePath(m.Place.Folder, "merge")
	known, err := state.ReadJSON[knownMerge](cache)
	if err != nil || m.Version == "" || known.Of != m.Version+m.Base {
		if known, err = pl.merge(ctx, m); err != nil {
			return outlook
		}
		writeCache(cache, known)
	}
	status, verdict := verdicts.Status(known.Key)
	outlook.Check, outlook.Conflicts = status, append(outlook.Conflicts, known.Conflicts...)
	outlook.IsMerging = known.IsMerging
	if verdict != nil {
		outlook.FailedChecks = append(outlook.FailedChecks, verdict.FailedNames()...)
	}
	return outlook
}

func (pl *Places) merge(ctx context.Context, m Measure) (knownMerge, error) {
	p, err := pl.glanceAt(ctx, m.Place)
	if err != nil {
		return knownMerge{}, err
	}
	defer p.Close()
	known := knownMerge{Of: m.Version + m.Base, Conflicts: p.Conflicts}
	if unresolved := p.Unresolved(); len(unresolved) > 0 {
		known.Conflicts, known.IsMerging = unresolved, true
	}
	if p.CheckMerges() == nil {
		checkable, _ := p.Checkable(ctx) // land says what is wrong with the checks
		known.Key = checkable.Key()
	}
	return known, ctx.Err()
}

func writeCache[T any](path string, value T) {
	if data, err := json.Marshal(value); err == nil {
		_ = filestamp.WriteCache(path, data)
	}
}

// MayClash reports whether two pieces of work go to the same branch, and touch the same files.
func (m Measure) MayClash(other Measure) bool {
	if len(m.Paths) == 0 || len(other.Paths) == 0 || m.Onto != other.Onto || m.Place.Worktree.Repo != other.Place.Worktree.Repo {
		return false
	}
	return touchesAny(m.Paths, other.Paths) || touchesAny(other.Paths, m.Paths)
}

// touchesAny reports whether one of the paths, or a folder above it, is among the sorted others.
func touchesAny(paths, others []string) bool {
	return slices.ContainsFunc(paths, func(name string) bool {
		for ; name != "."; name = path.Dir(name) {
			if _, found := slices.BinarySearch(others, name); found {
				return true
			}
		}
		return false
	})
}
