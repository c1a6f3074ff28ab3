package checkpoint

import (
	"context"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// floorPack starts the name of the pack that has the floor's trees, on which new trees are built.
const floorPack = "floor"

func (s *Store) gitDir() string { return filepath.Join(s.dir, "repository") }

func (s *Store) packDir() string { return filepath.Join(s.gitDir(), "objects", "pack") }

// anyName lets Git store names that only other systems would mistake for .git.
func anyName(g git.Repo) git.Repo {
	return g.WithConfig("core.protectNTFS=false", "core.protectHFS=false")
}

// own is Git on the store alone.
func (s *Store) own() git.Repo { return anyName(git.Own(s.gitDir())) }

func (s *Store) hashSize() int {
	if s.user == nil {
		return 20
	}
	return s.user.Settings.HashSize()
}

func (s *Store) blobID(content []byte) string {
	sum := gitindex.NewHash(s.hashSize())
	fmt.Fprintf(sum, "blob %d\x00", len(content))
	sum.Write(content)
	return hex.EncodeToString(sum.Sum(nil))
}

// prepare opens the source, and makes the store's repository if this is its first use.
func (s *Store) prepare(ctx context.Context) (err error) {
	if err := s.checkPresent(); err != nil {
		return err
	}
	if s.user, err = s.source.open(ctx); err != nil || filetree.Exists(s.gitDir()) {
		return err
	}
	scratch, err := s.newScratch()
	if err != nil {
		return err
	}
	defer scratch.Close()
	made, err := gitrepo.NewScratch(scratch.Dir, s.hashSize())
	if err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(made.Dir, "objects", "pack"), state.DirMode); err != nil {
		return err
	}
	if err := filetree.SyncTree(made.Dir); err != nil {
		return err
	}
	if err := os.Rename(made.Dir, s.gitDir()); err != nil {
		return err
	}
	return state.SyncDir(filepath.Dir(s.dir))
}

// newScratch makes a folder on the store's filesystem.
func (s *Store) newScratch() (*state.Scratch, error) {
	return state.NewScratch(filepath.Join(s.dir, "scratch"))
}

// reader makes a repository in a scratch folder that has the objects of the store
// and of the user, and that takes and gives files byte for byte.
func (s *Store) reader(scratch string) (gitrepo.Scratch, error) {
	gitDirs := []string{s.gitDir()}
	if s.user != nil {
		gitDirs = append(gitDirs, s.user.Common)
	}
	r, err := gitrepo.NewScratch(scratch, s.hashSize(), gitDirs...)
	if err != nil {
		return r, err
	}
	r.Repo = anyName(r.Repo)
	return r, r.Add("info/attributes", git.Verbatim)
}

// withReader is reader for the length of one call, which also gets the scratch folder.
func (s *Store) withReader(use func(r gitrepo.Scratch, scratch string) error) error {
	scratch, err := s.newScratch()
	if err != nil {
		return err
	}
	defer scratch.Close()
	r, err := s.reader(scratch.Dir)
	if err != nil {
		return err
	}
	return use(r, scratch.Dir)
}

// checkFloor explains the one way in which the user's repository can spoil a checkpoint.
func (s *Store) checkFloor(ctx context.Context) error {
	if s.log.Floor == "" {
		return nil
	}
	present, err := s.user.Bare().Present(ctx, []string{s.log.Floor})
	if err == nil && len(present) == 0 {
		err = fmt.Errorf("the checkpoints of %s build on the commit %s, which your repository no longer has: fetch it again", s.name, s.log.Floor)
	}
	return err
}

// floor lists what the store leaves to the user's repository, for git.Revisions.
func (s *Store) floor() []string {
	if s.log.Floor == "" {
		return nil
	}
	return []string{s.log.Floor, s.log.Floor + "^{tree}"}
}

// pack copies objects that g has into a new pack of the store, and returns the start of its files' names.
func (s *Store) pack(ctx context.Context, g git.Repo, request git.Revisions) (string, error) {
	// A partial clone lacks blobs of its own history.
	name, err := g.Feed(ctx, request.String(), "pack-objects", "--quiet", "--revs", "--non-empty", "--missing=allow-any",
		"--delta-base-offset", filepath.Join(s.packDir(), "pack"))
	return "pack-" + name, err
}

// storePosition copies a worktree's commits and index. The store has those of the position before.
func (s *Store) storePosition(ctx context.Context, before gitrepo.Position) (at gitrepo.Position, err error) {
	w, isWorktree := s.source.(*worktreeSource)
	if !isWorktree {
		return s.source.(*copySource).position(ctx)
	}
	err = s.withReader(func(r gitrepo.Scratch, scratch string) error {
		own, err := w.own.WritingTo(scratch)
		if err != nil {
			return err
		}
		if at, err = w.Position(ctx, own); err != nil {
			return err
		}
		if err := r.Borrow(scratch); err != nil {
			return err
		}
		_, err = s.pack(ctx, r.Repo, git.Revisions{Wanted: at.Objects(), Except: append(s.floor(), before.Objects()...)})
		return err
	})
	if err != nil {
		s.forgetCapture()
		return at, fmt.Errorf("save the commits of %s: %w", s.name, firstOf(s.checkFloor(ctx), err))
	}
	return at, nil
}

// firstOf prefers a known cause to the failure that it led to.
func firstOf(cause, failure error) error {
	if cause != nil {
		return cause
	}
	return failure
}

// repack leaves the store with the objects of its checkpoints and no others, in two packs.
func (s *Store) repack(ctx context.Context) error {
	var files, commits []string
	for _, c := range s.log.Checkpoints {
		files = append(files, c.Tree, c.Unsaved)
		if s.user != nil {
			commits = append(commits, c.Objects()...)
		}
	}
	// The files go by themselves, so that none of their trees is left to an older commit of the user's.
	requests := []git.Revisions{{Wanted: files}, {Wanted: commits, Except: s.floor()}}
	if s.log.Floor != "" {
		requests[0].Except = []string{s.log.Floor + "^{tree}"}
	}
	kept := []string{floorPack + "-"}
	err := s.withReader(func(r gitrepo.Scratch, _ string) error {
		for _, request := range requests {
			name, err := s.pack(ctx, r.Repo, request)
			if err != nil {
				return err
			}
			kept = append(kept, name+".")
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := state.SyncDir(s.packDir()); err != nil {
		return err
	}
	packs, err := os.ReadDir(s.packDir())
	if err != nil {
		return err
	}
	// In order of name, so that an index goes before its pack.
	for _, file := range packs {
		if !slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(file.Name(), prefix) }) {
			_ = os.Remove(filepath.Join(s.packDir(), file.Name()))
		}
	}
	s.log.Dropped = 0
	return s.writeLog()
}
