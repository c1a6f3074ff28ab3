// Package dimproject gives the tests of dim's packages a project on a real
// embedded Git host, with no controller.
package dimproject

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"paddock/internal/dim/forge"
	"paddock/internal/dim/forge/embedded"
	"paddock/internal/dim/project"
	"paddock/internal/git"
)

// Files are contents by path. An empty content deletes the file.
type Files map[string]string

// A Project is acme, whose root repository app has one commit on its protected branch main.
type Project struct {
	*testing.T
	Host  forge.Host
	Store *project.Store
	Repo  forge.Repo

	commits int
}

// New makes the project in a state root of its own.
func New(t *testing.T) *Project {
	root := t.TempDir()
	p := &Project{T: t, Repo: forge.Repo{Project: "acme", Alias: "app"}}
	host, err := embedded.Open(filepath.Join(root, "git"), embedded.DefaultMaxPush)
	p.Check(err)
	t.Cleanup(host.Close)
	p.Host, p.Store = host, project.NewStore(root, host, "http://127.0.0.1")
	_, err = p.Store.Begin("acme")
	p.Check(err)
	_, err = p.Store.Declare(t.Context(), "acme", project.Spec{Alias: "app", Root: true, Protect: []string{"main"}})
	p.Check(err)
	_, err = p.Store.Finish("acme", "")
	p.Check(err)
	p.Move(forge.Heads+"main", p.Commit("", Files{"README": "hello\n"}))
	return p
}

// Check ends the test on an error.
func (p *Project) Check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// Fails ends the test unless err says text.
func (p *Project) Fails(err error, text string) {
	p.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		p.Fatalf("got the error %v, want one that says %q", err, text)
	}
}

// Equal ends the test unless got is want.
func Equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func (p *Project) local() git.Repo { return p.Host.Local(p.Repo) }

// Git runs a command in the repository.
func (p *Project) Git(args ...string) string {
	p.Helper()
	said, err := p.local().Run(p.Context(), args...)
	p.Check(err)
	return said
}

// Tip returns the commit of a ref given in full, or nothing.
func (p *Project) Tip(ref string) string {
	p.Helper()
	refs, err := p.local().Refs(p.Context(), ref)
	p.Check(err)
	return refs[ref]
}

// Commit writes a commit by Agent on top of parent, if any, and moves no branch.
func (p *Project) Commit(parent string, files Files) string {
	p.Helper()
	const scratch = "refs/scratch"
	p.commits++
	var script strings.Builder
	fmt.Fprintf(&script, "commit %s\nmark :1\ncommitter Agent <agent@example.invalid> 0 +0000\ndata <<END\nChange %d\nEND\n", scratch, p.commits)
	if parent != "" {
		fmt.Fprintf(&script, "from %s\n", parent)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if files[name] == "" {
			fmt.Fprintf(&script, "D %s\n", name)
		} else {
			fmt.Fprintf(&script, "M 644 inline %s\ndata %d\n%s\n", name, len(files[name]), files[name])
		}
	}
	script.WriteString("\nget-mark :1\n")
	commit, err := p.local().Output(p.Context(), strings.NewReader(script.String()), "fast-import", "--quiet", "--force")
	p.Check(err)
	return strings.TrimSpace(string(commit))
}

// Move sets a ref, or without a commit deletes it, and returns that as a workspace's push.
func (p *Project) Move(ref, commit string) forge.Push {
	p.Helper()
	update := forge.Update{Ref: ref, Old: p.Tip(ref), New: commit}
	if commit == "" {
		p.Git("update-ref", "-d", ref)
	} else {
		p.Git("update-ref", ref, commit)
	}
	return forge.Push{Repo: p.Repo, Actor: forge.Actor{Workspace: "w", ID: "1"}, Updates: []forge.Update{update}}
}

// Push adds a commit to a branch, which starts from main if it is new.
func (p *Project) Push(branch string, files Files) forge.Push {
	p.Helper()
	parent := p.Tip(forge.Heads + branch)
	if parent == "" {
		parent = p.Tip(forge.Heads + "main")
	}
	return p.Move(forge.Heads+branch, p.Commit(parent, files))
}

// Logged returns the details of the events of one kind in the project's log.
func (p *Project) Logged(kind string) (details []string) {
	p.Helper()
	events, err := p.Store.Events(p.Repo.Project)
	p.Check(err)
	for _, event := range events {
		if event.Kind == kind {
			details = append(details, event.Detail)
		}
	}
	return details
}
