// Package place defines the source trees that boxes work in. Its subpackages are:
//
//   - worktree, dircopy and clone: the kinds of place, and catalog, which opens one.
//   - warmtree: the ignored files that a new place starts with, and nexttree: a worktree's files, written ahead.
//   - privategit: the Git directory that a box gets in place of the user's, and its syncing.
//   - guard: making safe the repositories that a box creates.
//   - finder: finding the work that would be lost with a tree.
//   - gitrepo: the user's repository, and access: what each box can write.
//
// Two rules hold in all of them. Git runs only with a Git directory that no box
// can write, and never looks into a nested repository. A box's own Git directory
// is read as plain data, through package filetree.
package place

import (
	"context"
	"fmt"
	"os"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Place is a source tree that was made for boxes to work in: a worktree, a copy
// or a workspace's clone.
type Place interface {
	// Work names all that would be lost with the place. It trusts no cache, and
	// counts as work whatever it cannot read.
	Work(ctx context.Context) (Work, error)
	// Fork makes a second place with the same work, and the same origin.
	Fork(ctx context.Context, at Layout) (Notes, error)
}

// A Derived place was made from a folder of the user's, and its work lands there. It may
// lie outside its node, and be registered in a repository, so it must retire itself.
//
// A clone is not one. Its work leaves by a push, and all of it lies in its node, whose
// folders go to the trash whole.
type Derived interface {
	Place
	// Info says where the place is, and where it came from.
	Info() Info
	// Snapshot fixes the place's work as Git trees, while a box may go on writing.
	// It writes only to the empty folder scratch, and is valid as long as that exists.
	Snapshot(ctx context.Context, scratch string) (Snapshot, error)
	// Retire takes the place's files away, with all that a repository knows of it.
	// With keep, all of that goes into the place's own folder. Each step is a rename
	// or can be repeated, so after a crash Retire can run again.
	Retire(ctx context.Context, keep bool) (Notes, error)
	// Restore undoes a Retire with keep. After an error, Retire takes back
	// whatever has left the folder.
	Restore(ctx context.Context) (Notes, error)
}

// A Planned is a place that was found possible, and does not exist yet.
type Planned interface {
	// Info knows only where the place will come from.
	Info() Info
	// Make makes the place. After a failure, Retire removes what there is.
	Make(ctx context.Context, at Layout) (Notes, error)
}

// TreeName is where a retired place's folder holds its files.
const TreeName = "tree"

type Info struct {
	Layout
	// Origin is the folder that it was made from.
	Origin string
	// Repository is the Git directory that a worktree is registered in.
	Repository string
	// Start is the commit that a worktree is cut from.
	Start string
}

// A Snapshot is a place's work at one moment. Each kind of place has its own
// type, with what it takes to land that kind.
type Snapshot interface {
	Contents() *Contents
}

// Contents are what the snapshots of all kinds have in common.
type Contents struct {
	// Git reads the objects that are named here, and writes only to the scratch folder.
	Git git.Repo
	// Onto is the branch or folder that the work would land on, and Base is the
	// commit or tree that stands for it.
	Onto, Base string
	// Head is the commit that the files stand on. It is empty for a place whose
	// work lands as files, and then Base and Tree have only the files that changed.
	Head string
	// Tree has the files as they are. It is empty if they are gone.
	Tree string
	// Squashed is the newest commit of the work whose changes Base has without its history.
	Squashed string
	// Origin is the user's repository, if there is one, and Folder is where the trees lie in that.
	Origin *gitrepo.Repo
	Folder string
	// Work is all that a worktree holds, or a copy's commits. A landing may leave some behind.
	Work Work
	// Unreadable are the files and folders that Tree lacks because they cannot be read.
	Unreadable []string
	Notes      Notes
	// Since, if set, limits what is shown to what is new after an earlier state of a worktree.
	Since *Earlier
}

// Earlier is a state of some work, to compare a later one with.
type Earlier struct {
	Tree string
	// Fork is the newest commit of the base that the work had then, and LaterFork the one that it has now.
	Fork, LaterFork string
}

// ExplainUnreadable adds advice to a failure, ours or Git's, to read what a box wrote.
func ExplainUnreadable(err error) error {
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), "permission denied") {
		return err
	}
	return fmt.Errorf("%w\nin a box on this place, give that file back to the box's user with chown, or make it readable with chmod", err)
}

// A Layout says where the parts of a place are, or will be.
type Layout struct {
	Node   string
	Dir    string // the folder for its records; see access.DirName
	Path   string // the place's files
	Branch string // for a worktree
	// Warm is the folder of the warm files that Make gives a new place, if any; see package warmtree.
	Warm string
}

// CheckVacant makes sure that a new place can go at path, and returns that free of links.
func CheckVacant(path string) (string, error) {
	resolved, err := state.RealPath(path)
	if err != nil {
		return "", err
	} else if entries, err := os.ReadDir(resolved); len(entries) > 0 || (err != nil && filetree.Exists(resolved)) {
		return "", fmt.Errorf("%s already exists and is not an empty folder: move it, or choose another at:", path) //nolint:staticcheck // the colon is the key's
	}
	return resolved, nil
}

// FirstFew lists the first few names for a message.
func FirstFew(names []string) string {
	const most = 8
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// Notes are things that the user should hear although nothing failed.
type Notes []string

func (n *Notes) Add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }
