package giteasync

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"paddock/internal/dim/ci"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/forge/gitea"
	"paddock/internal/dim/review"
	. "paddock/test/dimproject"
)

// A fakeGitea has pull request 7. Its clock stands still, so every change falls
// within the same second, which no test can make sure of with a real one.
type fakeGitea struct {
	sync.Mutex
	target   string
	verdicts []string
	reads    int
}

func (g *fakeGitea) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.Lock()
	defer g.Unlock()
	list := func(items ...string) {
		w.Header().Set("X-Total-Count", fmt.Sprint(len(items)))
		fmt.Fprintf(w, "[%s]", strings.Join(items, ","))
	}
	switch strings.TrimPrefix(r.URL.Path, "/api/v1/repos/dim-acme/app") {
	case "/issues":
		list(`{"number": 7, "updated_at": "2026-01-01T12:00:00Z", "comments": 0}`)
	case "/pulls/7":
		g.reads++
		fmt.Fprintf(w, `{"number": 7, "state": "open", "head": {"label": "topic"}, "base": {"label": %q}}`, g.target)
	case "/pulls/7/reviews":
		list(g.verdicts...)
	case "/issues/7/comments":
		list()
	default:
		http.NotFound(w, r)
	}
}

func (g *fakeGitea) change(edit func()) {
	g.Lock()
	defer g.Unlock()
	edit()
}

// A world has review 1, which has been synced with its pull request once.
type world struct {
	*Project
	gitea *fakeGitea
	pass  *pass
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{Project: New(t), gitea: &fakeGitea{target: "main"}}
	server := httptest.NewServer(w.gitea)
	t.Cleanup(server.Close)
	reviews := review.NewService(w.Store, w.Host, ci.NewService(w.Store, w.Host))
	w.Push("topic", Files{"a": "x"})
	_, err := reviews.Create(t.Context(), forge.Actor{}, review.Proposal{Project: "acme", Branch: "topic"})
	w.Check(err)
	w.pass = &pass{
		Sync: &Sync{Host: gitea.New(w.Host, gitea.Options{Dir: t.TempDir()}), Reviews: reviews},
		api:  gitea.Login{URL: server.URL, Account: "dim"}, repo: w.Repo, record: record{Links: map[int]*link{1: {Pull: 7}}},
	}
	w.sync()
	return w
}

func (w *world) sync() review.Review {
	w.Helper()
	w.Check(w.pass.syncPulls(w.Context()))
	reviews, err := w.pass.Reviews.List(w.Context(), "acme", true)
	w.Check(err)
	return reviews[0]
}

// Gitea does not count a verdict among the comments, so the listing stays as it was.
func TestVerdictWithinTheSameSecondIsNoticed(t *testing.T) {
	w := newWorld(t)
	w.gitea.change(func() {
		w.gitea.verdicts = []string{`{"id": 1, "user": {"login": "alice"}, "state": "REQUEST_CHANGES", "body": "Too long."}`}
	})
	for range 2 {
		comments := w.sync().Comments
		Equal(t, len(comments), 1)
		Equal(t, comments[0].Author+": "+comments[0].Body, "gitea alice: Asks for changes, on Gitea.\nToo long.")
	}
}

func TestNewTargetWithinTheSameSecondIsNoticed(t *testing.T) {
	w := newWorld(t)
	w.gitea.change(func() { w.gitea.target = "release" })
	Equal(t, w.sync().State, review.Closed)
}

func TestQuietPullRequestIsReadOnceMoreAfterThatSecond(t *testing.T) {
	w := newWorld(t)
	seen := &w.pass.Links[1].SeenSince
	*seen = seen.Add(-2 * time.Second)
	for range 3 {
		w.sync()
	}
	w.gitea.change(func() { Equal(t, w.gitea.reads, 2) })
}
