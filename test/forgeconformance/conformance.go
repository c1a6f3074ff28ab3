// Package forgeconformance is the suite that every Git host must pass.
package forgeconformance

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"paddock/internal/dim/forge"
)

// Many is more than a page of any list. A Subject with pages must keep them shorter.
const Many = 5

// A Subject is the host under test.
type Subject struct {
	Host forge.Host
	// Branches reads a repository's branches where the host keeps them for good,
	// by their full names. It gives nil if there is no such repository.
	Branches func(*testing.T, forge.Repo) map[string]string
}

const (
	mainRef  = forge.Heads + "main"
	topicRef = forge.Heads + "topic"
)

// Run runs the suite, in projects whose names start with "suite-".
func Run(t *testing.T, subject Subject) {
	for name, test := range map[string]func(*world){
		"pushes": pushes, "refusals": refusals, "moves": moves, "statuses": statuses, "many": many,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, subject, "suite-"+name))
		})
	}
}

// expect compares the branches that a client sees, that Local has, and that are kept.
func (w *world) expect(wanted map[string]string) {
	w.Helper()
	seen := map[string]string{}
	for line := range strings.Lines(w.git("ls-remote", "--heads", w.url(workspaceToken))) {
		fields := strings.Fields(line)
		seen[fields[1]] = fields[0]
	}
	local, err := w.Host.Local(w.repo).Refs(w.Context(), forge.Heads)
	w.check(err)
	for view, got := range map[string]map[string]string{"served": seen, "local": local, "kept": w.Branches(w.T, w.repo)} {
		if got == nil || !maps.Equal(got, wanted) {
			w.Fatalf("the %s branches are %v, want %v", view, got, wanted)
		}
	}
}

func (w *world) expectLanded(actor string, updates ...forge.Update) forge.Push {
	w.Helper()
	landed, _ := w.gate.heard()
	last := landed[len(landed)-1]
	if last.Repo != w.repo || last.Actor.String() != actor || !slices.Equal(last.Updates, updates) {
		w.Fatalf("the gate heard %+v, want %v by %s", last, updates, actor)
	}
	return last
}

func pushes(w *world) {
	w.expect(map[string]string{})
	first := w.commit("first")
	said := w.mustPush(workspaceToken, "-o", "review.title=A title", "HEAD:"+topicRef)
	push := w.expectLanded("workspace w", forge.Update{Ref: topicRef, New: first})
	if !slices.Equal(push.Options, []string{"review.title=A title"}) || !strings.Contains(said, "the gate has heard") {
		w.Fatalf("options %q; the pusher was told:\n%s", push.Options, said)
	}
	second, upstream := w.commit("second"), forge.Upstream+"main"
	w.mustPush(hostToken, "HEAD:"+mainRef, "HEAD:"+upstream)
	w.check(w.Host.SetDefault(w.Context(), w.repo, mainRef))
	if head := w.git("ls-remote", "--symref", w.url(workspaceToken), "HEAD"); !strings.HasPrefix(head, "ref: "+mainRef) {
		w.Fatalf("HEAD is %s", head)
	}
	// The host may do to a guarded branch what the rules allow.
	w.mustPush(hostToken, "+"+first+":"+upstream)
	w.expectLanded("host", forge.Update{Ref: upstream, Old: second, New: first, Forced: true})
	w.mustPush(hostToken, ":"+upstream, ":"+topicRef)
	w.check(w.Host.Ensure(w.Context(), w.repo))
	w.expect(map[string]string{mainRef: second})
	clone := w.TempDir()
	w.git("clone", "-q", w.url(workspaceToken), clone)
	if text := w.git("-C", clone, "show", "HEAD:file"); text != "second" {
		w.Fatalf("the clone holds %q", text)
	}
}

func refusals(w *world) {
	first := w.commit("first")
	w.mustPush(hostToken, "HEAD:"+mainRef, "HEAD:"+forge.Heads+"rel/1")
	w.gate.change(func() { w.gate.rules.Importing = false })
	second := w.commit("second")
	for _, token := range []string{hostToken, workspaceToken} {
		for _, refspecs := range [][]string{{"HEAD:" + mainRef}, {":" + forge.Heads + "rel/1"}, {"HEAD:" + topicRef, "HEAD:" + forge.Heads + "rel/2"}} {
			if said, err := w.push(token, refspecs...); err == nil || !strings.Contains(said, "a protected branch moves only") {
				w.Fatalf("push %v: %v\n%s", refspecs, err, said)
			}
		}
	}
	if _, err := w.Host.Local(w.repo).Run(w.Context(), "cat-file", "-e", second); err == nil {
		w.Fatal("a refused commit was kept")
	}
	malformed, err := w.work.Output(w.Context(), strings.NewReader("tree "+w.git("rev-parse", "HEAD^{tree}")+"\n\nno author\n"),
		"hash-object", "-w", "--literally", "-t", "commit", "--stdin")
	w.check(err)
	if said, err := w.push(hostToken, strings.TrimSpace(string(malformed))+":"+topicRef); err == nil {
		w.Fatalf("a malformed commit was taken:\n%s", said)
	}
	if landed, rejected := w.gate.heard(); len(landed) != 1 || len(rejected) != 1 {
		w.Fatalf("the gate heard of %+v landing and %q rejected", landed, rejected)
	}
	w.expect(map[string]string{mainRef: first, forge.Heads + "rel/1": first})
}

func moves(w *world) {
	first, second := w.commit("first"), w.commit("second")
	w.mustPush(hostToken, first+":"+mainRef, second+":"+topicRef)
	const pin = forge.Private + "pin"
	merge := forge.Update{Ref: mainRef, Old: first, New: second}
	for _, stale := range []forge.Update{
		{Ref: topicRef, Old: first, New: first}, {Ref: topicRef, New: first}, {Ref: pin, Old: first, New: second},
	} {
		if err := w.Host.Move(w.Context(), w.repo, merge, stale); err == nil {
			w.Fatalf("%+v was accepted", stale)
		}
	}
	w.expect(map[string]string{mainRef: first, topicRef: second})

	results := make(chan error)
	for range 2 {
		go func() {
			results <- w.Host.Move(w.Context(), w.repo, merge, forge.Update{Ref: topicRef, Old: second, New: second}, forge.Update{Ref: pin, New: second})
		}()
	}
	if one, other := <-results, <-results; (one == nil) == (other == nil) {
		w.Fatalf("two moves from the same commit gave %v and %v", one, other)
	}
	w.expect(map[string]string{mainRef: second, topicRef: second})
	if listing := w.git("ls-remote", w.url(hostToken)); strings.Contains(listing, pin) {
		w.Fatalf("a private ref is served:\n%s", listing)
	}
	if landed, _ := w.gate.heard(); len(landed) != 1 {
		w.Fatalf("the gate heard of moves: %+v", landed)
	}
}

func (w *world) request(method, path, token, body string, wanted int) string {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), method, w.origin+path, strings.NewReader(body))
	w.check(err)
	request.SetBasicAuth("user", token)
	response, err := http.DefaultClient.Do(request)
	w.check(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	w.check(err)
	if challenged := response.Header.Get("WWW-Authenticate") != ""; response.StatusCode != wanted || challenged != (wanted == http.StatusUnauthorized) {
		w.Fatalf("%s %s: %s %s, want %d", method, path, response.Status, reply, wanted)
	}
	return string(reply)
}

func statuses(w *world) {
	const refs, content = "/info/refs?service=git-upload-pack", "a large file"
	path := w.repo.Path()
	object := fmt.Sprintf("%s/info/lfs/objects/%x", path, sha256.Sum256([]byte(content)))
	w.request("GET", path+refs, workspaceToken, "", http.StatusOK)
	w.request("GET", path+"/info/refs", workspaceToken, "", http.StatusBadRequest)
	w.request("GET", "/dim-other/app.git"+refs, workspaceToken, "", http.StatusNotFound)
	w.request("GET", "/other/app.git"+refs, hostToken, "", http.StatusNotFound)
	w.request("GET", "/api/v1/version", hostToken, "", http.StatusNotFound)
	w.request("GET", object, workspaceToken, "", http.StatusNotFound)
	w.request("PUT", object, workspaceToken, "another file", http.StatusBadRequest)
	w.request("PUT", object, workspaceToken, content, http.StatusOK)
	if got := w.request("GET", object, hostToken, "", http.StatusOK); got != content {
		w.Fatalf("the LFS object holds %q", got)
	}
	w.gate.change(func() { w.gate.revoked = true })
	for _, token := range []string{"", "wrong", workspaceToken} {
		w.request("GET", path+refs, token, "", http.StatusUnauthorized)
		w.request("POST", path+"/git-upload-pack", token, "0000", http.StatusUnauthorized)
		w.request("POST", path+"/git-receive-pack", token, "0000", http.StatusUnauthorized)
		w.request("GET", object, token, "", http.StatusUnauthorized)
	}
}

func many(w *world) {
	first, branches, repos := w.commit("first"), map[string]string{}, []forge.Repo{w.repo}
	var refspecs []string
	for i := range Many {
		ref, repo := fmt.Sprint(forge.Heads, "branch", i), forge.Repo{Project: w.repo.Project, Alias: fmt.Sprint("repo", i)}
		branches[ref], refspecs, repos = first, append(refspecs, "HEAD:"+ref), append(repos, repo)
		w.check(w.Host.Ensure(w.Context(), repo))
	}
	w.mustPush(workspaceToken, refspecs...)
	w.expect(branches)

	w.check(w.Host.Delete(w.repo))
	if w.Branches(w.T, w.repo) != nil || w.Branches(w.T, repos[1]) == nil {
		w.Fatal("Delete did not take exactly one repository")
	}
	w.check(w.Host.Ensure(w.Context(), w.repo))
	w.expect(map[string]string{})

	neighbour := forge.Repo{Project: w.repo.Project + "-too", Alias: "app"}
	w.check(w.Host.Ensure(w.Context(), neighbour))
	for range 2 { // one that was cut short is run again
		w.check(w.Host.Purge(w.repo.Project))
	}
	for _, repo := range append(repos, neighbour) {
		if kept := w.Branches(w.T, repo) != nil; kept != (repo == neighbour) {
			w.Fatalf("after the purge, %s is kept: %t", repo.Path(), kept)
		}
	}
}
