package land

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Shelf is a cache with the merged work of one repository's worktrees, so that a listing
// can try one against another without reading either again. Names have no dash.
type Shelf struct{ Dir string }

func (s Shelf) packs() string { return filepath.Join(s.Dir, "objects", "pack") }

func (s Shelf) record(name string) string { return filepath.Join(s.packs(), name+"-commit") }

// Has reports whether some work was Put.
func (s Shelf) Has(name string) bool { return filetree.Exists(s.record(name)) }

// Commit stands for the base once that work has landed. It is empty for work that conflicts with its base.
func (s Shelf) Commit(name string) string { return filetree.ReadText(s.record(name)) }

// Put stores the result of a worktree's review.
func (s Shelf) Put(ctx context.Context, name string, r *Review) (err error) {
	if err := os.MkdirAll(s.packs(), state.DirMode); err != nil {
		return err
	}
	var commit string
	if r.Tree != "" {
		if commit, err = r.objects.Bare().TrialCommit(ctx, r.Tree, r.Base, r.Head); err != nil {
			return err
		}
		if err := r.objects.Bare().PackInto(ctx, filepath.Join(s.packs(), name), git.Revisions{Wanted: []string{commit}, Except: []string{r.Base}}); err != nil {
			return err
		}
	}
	return filestamp.WriteCache(s.record(name), []byte(commit))
}

// Clear deletes the work that is no longer wanted.
func (s Shelf) Clear(isWanted func(name string) bool) {
	entries, _ := os.ReadDir(s.packs())
	for _, entry := range entries {
		if name, _, isOurs := strings.Cut(entry.Name(), "-"); isOurs && !isWanted(name) {
			_ = os.Remove(filepath.Join(s.packs(), entry.Name()))
		}
	}
}

// Conflicts says of each pair of commits on the shelf whether the two conflict.
func (s Shelf) Conflicts(ctx context.Context, store gitrepo.Store, repo gitrepo.Repo, base string, pairs [][2]string) (conflicts []bool, err error) {
	scratch, err := state.NewScratch(filepath.Join(store.Dir, "reviews"))
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	if repo, err = repo.WritingTo(scratch.Dir, s.Dir); err != nil {
		return nil, err
	}
	err = repo.Bare().WithAttributes(ctx, base, func(g git.Repo) (err error) {
		conflicts, err = g.Conflicts(ctx, pairs)
		return err
	})
	return conflicts, err
}
