// Package forge is the contract between dim and a Git host, and the rules that
// every push to one must pass.
package forge

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"paddock/internal/git"
	"paddock/internal/sys/refusal"
)

// The kinds of ref that dim gives a meaning.
const (
	Heads    = "refs/heads/"
	Tags     = "refs/tags/"
	Upstream = Heads + "upstream/"
	// Private refs keep reviewed commits alive. Clients neither see nor write them.
	Private = "refs/dim/"
)

// WorkspaceOrigin is where a workspace finds the Git host.
const WorkspaceOrigin = "http://dim-gitea:3000"

type Repo struct {
	Project string `json:"project"`
	Alias   string `json:"alias"`
}

// Namespace is the first part of the URL paths of a project's repositories.
func Namespace(project string) string { return "dim-" + project }

func (r Repo) Path() string { return "/" + Namespace(r.Project) + "/" + r.Alias + ".git" }

// RepoOf reads the repository and the client's token from a request whose route
// has the wildcards {namespace} and {repo}.
func RepoOf(r *http.Request) (repo Repo, token string, err error) {
	project, ok := strings.CutPrefix(r.PathValue("namespace"), Namespace(""))
	if !ok {
		return Repo{}, "", refusal.NotFound("repositories are at /dim-PROJECT/ALIAS.git")
	}
	_, token, _ = r.BasicAuth()
	return Repo{Project: project, Alias: strings.TrimSuffix(r.PathValue("repo"), ".git")}, token, nil
}

// A PerRepo keeps one T for each repository, which starts as the zero value.
type PerRepo[T any] struct{ values sync.Map }

func (p *PerRepo[T]) Of(repo Repo) *T {
	value, _ := p.values.LoadOrStore(repo, new(T))
	return value.(*T)
}

// An Actor is a workspace, someone with an account on the Git host or, as the
// zero value, the person on the host.
type Actor struct {
	Workspace string
	ID        string // tells apart workspaces that had the same name
	Account   string // has a workspace's rights
}

// IsHost reports whether the actor is the person on the host.
func (a Actor) IsHost() bool { return a.Workspace == "" && a.Account == "" }

func (a Actor) String() string {
	if a.IsHost() {
		return "host"
	}
	return cmp.Or(a.Account, "workspace "+a.Workspace)
}

// An Update moves one ref. An empty Old creates it and an empty New deletes it.
type Update struct {
	Ref, Old, New string
	Forced        bool // New does not descend from Old
}

// IsForced works out the value of Forced. What cannot be shown to be a fast-forward counts as forced.
func (u Update) IsForced(ctx context.Context, objects git.Repo) bool {
	if u.Old == "" || u.New == "" {
		return false
	}
	forward, _ := objects.IsAncestor(ctx, u.Old, u.New)
	return !forward
}

// A Push is what one `git push` asks for.
type Push struct {
	Repo    Repo
	Actor   Actor
	Updates []Update
	Options []string // from git push -o
	// Objects can read what was pushed, while the push is being judged.
	Objects git.Repo `json:"-"`
}

// A Gate decides who may do what. A Host asks it about every request.
type Gate interface {
	// Admit says whose token this is, if the token gives access to repo.
	Admit(repo Repo, token string) (Actor, error)
	// Judge accepts or refuses a whole push, before any ref moves.
	Judge(push Push) error
	// Rejected is told of a push whose objects the host turned down.
	Rejected(push Push, reason string)
	// Landed is called after every push that Judge accepted, with the updates that
	// happened, if any. The pusher waits for it, and is shown the text that it returns.
	Landed(ctx context.Context, push Push) (string, error)
}

// A Host stores repositories and serves them to Git clients.
type Host interface {
	// Handler serves Git and LFS clients. It shows a Gate the pushes to one
	// repository one at a time, from Judge to Landed.
	Handler(gate Gate) http.Handler
	// Ensure creates a repository, or keeps the one that exists.
	Ensure(ctx context.Context, repo Repo) error
	// SetDefault chooses the branch that a clone checks out.
	SetDefault(ctx context.Context, repo Repo, ref string) error
	// Protect closes the branches that rules guard to every way into the host
	// other than Handler and Move.
	Protect(ctx context.Context, repo Repo, rules Rules) error
	// Local gives a bare repository on this machine with repo's refs and
	// objects. Callers may add objects to it, and move refs only through Move.
	Local(repo Repo) git.Repo
	// Move applies all updates or none, without asking the Gate. Each ref must
	// be at Old; an update whose New equals Old only checks that.
	Move(ctx context.Context, repo Repo, updates ...Update) error
	// Delete removes a repository for good.
	Delete(repo Repo) error
	// Purge removes all of a project's repositories for good.
	Purge(project string) error
	// Close waits a little for work in the background, and then ends it.
	Close()
}

// Short drops refs/heads/ from a branch.
func Short(ref string) string { return strings.TrimPrefix(ref, Heads) }

// Abbrev shortens an object name for people.
func Abbrev(object string) string { return object[:min(len(object), 12)] }

// ReviewRef keeps the commit that a review proposes, also after a squash.
func ReviewRef(number int) string { return Private + "reviews/" + strconv.Itoa(number) }

// VerdictRef keeps the commit of a review's last verdict, also after a forced push.
func VerdictRef(number int) string { return Private + "verdicts/" + strconv.Itoa(number) }
