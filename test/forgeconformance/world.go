package forgeconformance

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
)

// The tokens that the gate knows.
const (
	hostToken      = "host-token"
	workspaceToken = "workspace-token"
)

// A gate goes by the real rules, and records what it is told.
type gate struct {
	project string

	mu       sync.Mutex
	rules    forge.Rules
	revoked  bool
	landed   []forge.Push
	rejected []string
}

func (g *gate) Admit(repo forge.Repo, token string) (forge.Actor, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case token != hostToken && (token != workspaceToken || g.revoked):
		return forge.Actor{}, refusal.Unauthorized("no valid token")
	case repo.Project != g.project:
		return forge.Actor{}, refusal.NotFound("another project")
	case token == hostToken:
		return forge.Actor{}, nil
	}
	return forge.Actor{Workspace: "w", ID: "1"}, nil
}

func (g *gate) Judge(push forge.Push) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.rules.Check(push)
}

func (g *gate) Rejected(_ forge.Push, reason string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.rejected = append(g.rejected, reason)
}

func (g *gate) Landed(_ context.Context, push forge.Push) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.landed = append(g.landed, push)
	return "the gate has heard", nil
}

func (g *gate) change(edit func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	edit()
}

func (g *gate) heard() (landed []forge.Push, rejected []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.landed), slices.Clone(g.rejected)
}

// A world is one project with an empty repository, and a folder to push from.
type world struct {
	*testing.T
	Subject
	gate   *gate
	repo   forge.Repo
	origin string
	work   git.Repo
}

func newWorld(t *testing.T, subject Subject, project string) *world {
	w := &world{T: t, Subject: subject, repo: forge.Repo{Project: project, Alias: "app"}}
	w.gate = &gate{project: project, rules: forge.Rules{Protected: []string{"main", "rel/*"}, Default: forge.Heads + "main", Importing: true}}
	server := httptest.NewServer(w.Host.Handler(w.gate))
	t.Cleanup(server.Close)
	w.origin = server.URL
	w.work = git.User(t.TempDir()).WithConfig("user.name=Test User", "user.email=test@example.invalid").
		WithEnv("GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0")
	w.git("init", "-q", "-b", "main")
	w.check(w.Host.Ensure(t.Context(), w.repo))
	w.check(w.Host.Protect(t.Context(), w.repo, w.gate.rules))
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) git(args ...string) string {
	w.Helper()
	said, err := w.work.Run(w.Context(), args...)
	w.check(err)
	return said
}

func (w *world) commit(text string) string {
	w.Helper()
	w.check(os.WriteFile(filepath.Join(w.work.Dir, "file"), []byte(text), 0o644))
	w.git("add", "file")
	w.git("commit", "-qm", text)
	return w.git("rev-parse", "HEAD")
}

func (w *world) url(token string) string {
	return strings.Replace(w.origin, "://", "://user:"+token+"@", 1) + w.repo.Path()
}

// push returns all that the pusher is told.
func (w *world) push(token string, args ...string) (string, error) {
	said, err := w.work.Command(w.Context(), append([]string{"push", w.url(token)}, args...)...).CombinedOutput()
	return string(said), err
}

func (w *world) mustPush(token string, args ...string) string {
	w.Helper()
	said, err := w.push(token, args...)
	if err != nil {
		w.Fatalf("push %v: %v\n%s", args, err, said)
	}
	return said
}
