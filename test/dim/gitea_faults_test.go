//go:build backends

package dim_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/forge/gitea"
)

// testFaults puts a proxy of its own between dim and Gitea, which goes wrong on cue.
func testFaults(t *testing.T, g team) {
	target, err := url.Parse(g.url)
	check(t, err)
	passOn := httputil.NewSingleHostReverseProxy(target)
	var fault atomic.Pointer[http.HandlerFunc]
	set := func(f http.HandlerFunc) { fault.Store(&f) }
	set(passOn.ServeHTTP)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*fault.Load())(w, r) }))
	defer proxy.Close()

	ctx, repo, main := t.Context(), forge.Repo{Project: "faults", Alias: "app"}, forge.Heads+"main"
	host, options := g.host(t, "faults", proxy.URL)
	rules := forge.Rules{Protected: []string{"main"}, Default: main}
	check(t, host.Ensure(ctx, repo))
	check(t, host.Protect(ctx, repo, rules))
	local := host.Local(repo).WithConfig("user.name=Test User", "user.email=test@example.invalid")
	tree, err := local.Run(ctx, "mktree")
	check(t, err)
	first, err := local.Run(ctx, "commit-tree", tree, "-m", "first")
	check(t, err)
	second, err := local.Run(ctx, "commit-tree", tree, "-m", "second", "-p", first)
	check(t, err)
	expect := func(front, behind string) {
		t.Helper()
		refs, err := local.Refs(ctx)
		check(t, err)
		if theirs := g.branches(t, repo)[main]; refs[main] != front || theirs != behind {
			t.Fatalf("main is at %q in front and %q on Gitea, want %q and %q", refs[main], theirs, front, behind)
		}
	}

	// No error status, and no page of something else, passes for success.
	for _, status := range []int{200, 302, 401, 403, 409, 422, 429, 500, 502, 503} {
		set(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>Sorry</html>", status) })
		said := map[bool]string{true: "does not answer as Gitea does", false: fmt.Sprint("Gitea answered ", status)}[status == http.StatusOK]
		for what, err := range map[string]error{
			"Ensure": host.Ensure(ctx, repo), "Protect": host.Protect(ctx, repo, forge.Rules{}), "Move": host.Move(ctx, repo, forge.Update{Ref: main, New: first}),
			"Delete": host.Delete(repo), "Purge": host.Purge(repo.Project),
		} {
			if err == nil || !strings.Contains(err.Error(), said) || strings.Contains(err.Error(), options.Token) {
				t.Fatalf("%s on status %d: %v", what, status, err)
			}
		}
	}
	expect("", "")

	// A protection that is acknowledged and not kept is found out.
	set(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/branch_protections") {
			w.WriteHeader(http.StatusCreated)
			return
		}
		passOn.ServeHTTP(w, r)
	})
	if err := host.Protect(ctx, repo, forge.Rules{Protected: []string{"main", "rel/*"}}); err == nil || !strings.Contains(err.Error(), "did not read back") {
		t.Fatalf("a dropped protection gave %v", err)
	}

	// A merge whose reply is lost is a merge.
	loseReply := func(then http.HandlerFunc) {
		set(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
				passOn.ServeHTTP(w, r)
				return
			}
			passOn.ServeHTTP(httptest.NewRecorder(), r)
			set(then)
			w.WriteHeader(http.StatusBadGateway)
		})
	}
	loseReply(passOn.ServeHTTP)
	check(t, host.Move(ctx, repo, forge.Update{Ref: main, New: first}))
	expect(first, first)

	// If Gitea then stays away, the next controller finishes it.
	loseReply(http.NotFound)
	if err := host.Move(ctx, repo, forge.Update{Ref: main, Old: first, New: second}); err == nil {
		t.Fatal("a merge that Gitea did not confirm was acknowledged")
	}
	expect(first, second)
	set(passOn.ServeHTTP)
	check(t, gitea.New(host.Host, options).Resume(ctx, repo))
	expect(second, second)

	// A merge is refused if its branch has moved on Gitea, though dim has not looked.
	topic := forge.Heads + "topic"
	third, err := local.Run(ctx, "commit-tree", tree, "-m", "third", "-p", second)
	check(t, err)
	check(t, host.Move(ctx, repo, forge.Update{Ref: topic, New: third}))
	_, err = local.Run(ctx, "push", g.urlFor("boss")+repo.Path(), "+"+first+":"+topic)
	check(t, err)
	err = host.Move(ctx, repo, forge.Update{Ref: topic, Old: third, New: third}, forge.Update{Ref: main, Old: second, New: third})
	if err == nil || !strings.Contains(err.Error(), "topic has moved on Gitea") {
		t.Fatalf("the merge of a branch that had moved gave %v", err)
	}
	expect(second, second)
}
