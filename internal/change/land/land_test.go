package land

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"paddock/internal/git"
	"paddock/internal/place"
	"paddock/internal/place/catalog"
	"paddock/internal/place/dircopy"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/worktree"
	"paddock/internal/sys/state"
)

// A world is a user's repository, with one place whose file a has been edited.
type world struct {
	*testing.T
	store  gitrepo.Store
	origin string
	place.Derived
}

// eachKind runs a test once for each kind of place that can land.
func eachKind(t *testing.T, test func(w world)) {
	for _, kind := range []string{"worktree", "copy"} {
		t.Run(kind, func(t *testing.T) { test(newWorld(t, kind)) })
	}
}

func newWorld(t *testing.T, kind string) world {
	top := state.RealPathOrSame(t.TempDir())
	t.Setenv("HOME", top)
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		t.Setenv(role+"NAME", "T")
		t.Setenv(role+"EMAIL", "t@example.invalid")
	}
	w := world{T: t, store: gitrepo.Store{Dir: filepath.Join(top, "state")}, origin: filepath.Join(top, "project")}
	w.must(os.Mkdir(w.origin, 0o755))
	w.write(w.origin, "first")
	for _, command := range []string{"init -q -b main", "add a", "commit -q -m first"} {
		_, err := git.Plain(w.origin).Run(t.Context(), strings.Fields(command)...)
		w.must(err)
	}
	var planned place.Planned
	var err error
	if kind == "copy" {
		planned, err = dircopy.Plan(w.store, w.origin, "", nil)
	} else {
		planned, err = worktree.Plan(t.Context(), w.store, w.origin)
	}
	w.must(err)
	_, err = planned.Make(t.Context(), w.layout("one"))
	w.must(err)
	w.Derived = w.open("one")
	w.write(w.Info().Path, "edited")
	return w
}

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w world) layout(name string) place.Layout {
	folder := filepath.Join(w.store.Dir, "nodes", name)
	return place.Layout{Node: name, Dir: folder + "/git", Path: folder + "/files", Branch: "dabs/" + name}
}

func (w world) open(name string) place.Derived {
	opened, err := catalog.Open(w.store, w.layout(name).Dir)
	w.must(err)
	return opened
}

func (w world) write(tree, text string) {
	w.must(os.WriteFile(filepath.Join(tree, "a"), []byte(text), 0o644))
}

func (w world) expect(tree, want string) {
	w.Helper()
	if got, _ := os.ReadFile(filepath.Join(tree, "a")); string(got) != want {
		w.Fatalf("%s has %q, want %q", tree, got, want)
	}
}

func (w world) expectWork(p place.Derived) {
	w.Helper()
	work, err := p.Work(w.Context())
	if err != nil || work.State != place.HasWork || !slices.Equal(work.Changed, []string{"a"}) {
		w.Fatalf("the work is %+v: %v", work, err)
	}
}

func (w world) review() *Review {
	r, err := NewLandable(w.Context(), w.store, w.Derived, func(string) {})
	w.must(err)
	w.Cleanup(r.Close)
	return r
}

func TestWhatLandsIsTheSnapshot(t *testing.T) {
	eachKind(t, func(w world) {
		r := w.review()
		if !slices.Equal(r.Paths(), []string{"a"}) {
			w.Fatalf("it shows %v", r.Paths())
		}
		w.write(w.Info().Path, "written after the review")
		landing, err := r.Prepare(w.Context(), Squash{})
		w.must(err)
		w.expect(w.origin, "first")
		_, err = landing(w.Context())
		w.must(err)
		w.expect(w.origin, "edited")
		w.expectWork(w.open("one"))
	})
}

func TestAnEditWhileTheQuestionIsOpenStopsTheLanding(t *testing.T) {
	eachKind(t, func(w world) {
		landing, err := w.review().Prepare(w.Context(), Squash{})
		w.must(err)
		w.write(w.origin, "the user's own")
		if _, err := landing(w.Context()); err == nil || !strings.Contains(err.Error(), "nothing was landed") {
			w.Fatalf("the landing gave %v", err)
		}
		w.expect(w.origin, "the user's own")
	})
}

func TestAForkAndARestoredPlaceHaveTheWork(t *testing.T) {
	eachKind(t, func(w world) {
		_, err := w.Fork(w.Context(), w.layout("two"))
		w.must(err)
		w.expectWork(w.open("two"))
		// A crash may make the next command repeat it.
		for range 2 {
			_, err = w.open("one").Retire(w.Context(), true)
			w.must(err)
		}
		w.expect(w.Info().Path, "")
		_, err = w.open("one").Restore(w.Context())
		w.must(err)
		w.expectWork(w.open("one"))
	})
}

func TestAPlaceOfALaterReleaseIsNotRetired(t *testing.T) {
	eachKind(t, func(w world) {
		records, _ := filepath.Glob(filepath.Join(w.Info().Dir, "*.json"))
		w.must(os.WriteFile(records[0], []byte(`{"version": 99}`), 0o600))
		if _, err := catalog.NewBatch(w.store).Retire(w.Context(), w.Info().Dir, false); !errors.Is(err, state.ErrNewer) {
			w.Fatalf("retiring gave %v", err)
		}
		w.expect(w.Info().Path, "edited")
	})
}
