package warmtree

import (
	"context"
	"errors"
	"math"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// A Share is what a plain copy of the user's working tree gets of the warm files.
type Share struct {
	// Paths are the files and folders that come from the warm state, and not from the user's tree.
	Paths []string

	files    *Files
	index    gitindex.Index
	compared *comparison
	now      unix.Timespec
}

// ShareFor picks the warm files that origin ignores. A warm folder takes the place of
// the user's, which was made for their machine. A single file of theirs, such as .env, stays.
func (f *Files) ShareFor(ctx context.Context, origin gitrepo.Repo) (*Share, error) {
	index, err := origin.Index(ctx)
	if err != nil {
		return nil, err
	}
	if err := gitrepo.CheckEntries(&index, origin.Tree, math.MinInt64, nil); err != nil {
		return nil, err
	}
	s := &Share{files: f, index: index.Index, now: unix.NsecToTimespec(time.Now().UnixNano())}
	if s.compared, err = f.compare(index.Index, RulesOf(origin)); err != nil {
		return nil, err
	}
	roots, err := f.Roots()
	if err != nil {
		return nil, err
	}
	err = filetree.Walk(origin.Tree, func(user *filetree.Dir) error {
		roots = slices.DeleteFunc(roots, func(root string) bool { return !s.hasRoomFor(user, root) })
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.Paths, err = s.ignoredOf(ctx, origin, roots)
	return s, err
}

func (s *Share) hasRoomFor(user *filetree.Dir, root string) bool {
	name, isFolder := strings.CutSuffix(root, "/")
	_, isTracked := s.index.Find(name)
	parent := filetree.StatAt(user, path.Dir(name))
	// The copy's record is JSON, which has only UTF-8.
	return utf8.ValidString(name) && !isTracked && !s.compared.isTrackedFolder(name) &&
		filetree.IsDir(&parent) && (isFolder || !filetree.Has(user, name))
}

// ignoredOf returns those of the roots that origin ignores, or that ignore themselves, without a final slash.
func (s *Share) ignoredOf(ctx context.Context, origin gitrepo.Repo, roots []string) (paths []string, err error) {
	if !s.compared.ignoresAlike {
		ignored, err := origin.Git().Fields(ctx, strings.NewReader(git.JoinFields(roots)), "check-ignore", "-z", "--no-index", "--stdin")
		// Git fails if none is ignored, and at a path that it cannot judge. Those stay out.
		if err != nil && !errors.As(err, new(*git.Error)) {
			return nil, err
		}
		slices.Sort(ignored)
		roots = slices.DeleteFunc(roots, func(root string) bool {
			_, isIgnored := slices.BinarySearch(ignored, root)
			return !isIgnored && !filetree.Exists(path.Join(s.files.Root(), root, ".gitignore"))
		})
	}
	for _, root := range roots {
		paths = append(paths, strings.TrimSuffix(root, "/"))
	}
	slices.Sort(paths)
	return paths, nil
}

// TimeOf returns the time for the copy of one of the user's files or folders.
// A tracked one that differs from setup's must look new, however old it is.
func (s *Share) TimeOf(name string, original *unix.Stat_t) unix.Timespec {
	if differs, tracked := s.compared.folders[name]; tracked && differs {
		return s.now
	} else if tracked {
		return s.compared.oldest
	}
	switch i, tracked := s.index.Find(name); {
	case !tracked:
		return original.Mtim
	case s.compared.same[i] && !s.index.Entries[i].Matches(original): // written just now
		return s.now
	default:
		return s.compared.timeFor(i, s.now)
	}
}

// Give copies the share into a tree that has the user's other files.
func (s *Share) Give(ctx context.Context, tree string) error {
	// Where a folder was excluded from the copy, nothing goes below it.
	paths := slices.DeleteFunc(slices.Clone(s.Paths), func(name string) bool { return !filetree.IsRealDir(path.Join(tree, path.Dir(name))) })
	if err := filetree.CopyPaths(ctx, s.files.Root(), tree, paths); err != nil {
		return explainCopy(tree, err)
	}
	return s.files.checkWhole()
}
