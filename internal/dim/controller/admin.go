package controller

import (
	"context"
	"net/http"

	"paddock/internal/change"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

// buildHeader carries the caller's buildID. A controller of another build
// answers 409 without acting, and the caller replaces it.
const buildHeader = "Dim-Build"

const (
	callsPath = "/v1/call/"
	maxDiff   = 64 << 20
)

// A Call is the path of one operation of the admin API, with the types of its
// request and reply. A command makes it with Do.
type Call[In, Out any] string

// adminOperations has an entry for each Call.
var adminOperations []operation

// define adds POST /v1/call/NAME to the admin API. The controller answers it with do.
func define[In, Out any](name string, do func(caller, In) (Out, error)) Call[In, Out] {
	return defineAt(callsPath+name, "", do)
}

func defineAt[In, Out any](path, summary string, do func(caller, In) (Out, error)) Call[In, Out] {
	adminOperations = append(adminOperations, newOperation(Route{http.MethodPost, path, summary}, http.StatusOK, do))
	return Call[In, Out](path)
}

func (s *Server) adminAPI() http.Handler {
	mux, build := newMux(), buildID()
	for _, op := range adminOperations {
		mux.HandleFunc(op.Method+" "+op.Path, func(w http.ResponseWriter, r *http.Request) {
			op.serve(w, caller{Server: s, Request: sendingNotes(w, r)})
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if theirs := r.Header.Get(buildHeader); theirs != "" && theirs != build {
			reply(w, http.StatusConflict, failure{"the controller is another build of dim: run `dim controller restart`"})
			return
		}
		s.catchUp(r)
		mux.ServeHTTP(w, r)
	})
}

type None struct{}

// Named names a project or a workspace.
type Named struct {
	Name string `json:"name"`
}

type Status struct {
	PID             int    `json:"pid"`
	GitURL          string `json:"gitUrl"`
	StateRoot       string `json:"stateRoot"`
	AdminSocket     string `json:"adminSocket"`
	WorkspaceSocket string `json:"workspaceSocket"`
}

// An Outcome ends the creation of a project, or the import of a repository.
type Outcome struct {
	forge.Repo
	DefaultRef string `json:"defaultRef,omitempty"`
	Failure    string `json:"failure,omitempty"`
}

// A Declaration asks for one repository.
type Declaration struct {
	Project string       `json:"project"`
	Spec    project.Spec `json:"spec"`
}

// A Protection starts a repository's protection, with new patterns unless nil.
type Protection struct {
	forge.Repo
	Patterns []string `json:"patterns"`
}

// A Listing asks for a project's active reviews, or all.
type Listing struct {
	Project string `json:"project"`
	All     bool   `json:"all"`
}

// A DiffRequest asks for a review's diff.
type DiffRequest struct {
	review.ID
	// SinceVerdict leaves out what the last verdict was about.
	SinceVerdict bool `json:"sinceVerdict,omitempty"`
}

// A Diff is a review's changes, with control characters spelled out.
type Diff struct {
	Head string `json:"head"`
	// Since is the commit of the last verdict, if the patch has only what came after it.
	Since string        `json:"since,omitempty"`
	Patch string        `json:"patch"`
	Risks []change.Risk `json:"risks"`
	// Warnings say what would land that the patch does not show.
	Warnings []string `json:"warnings"`
}

func (s *Server) diff(ctx context.Context, in DiffRequest) (review.Detail, Diff, error) {
	detail, err := s.reviews.Show(ctx, in.ID)
	if err == nil && in.SinceVerdict {
		detail, err = s.reviews.SinceLastLook(ctx, detail)
	}
	if err != nil {
		return detail, Diff{}, err
	}
	patch, whole, err := detail.Patch(ctx, maxDiff)
	if !whole && err == nil {
		err = refusal.New("the diff is over %d MiB: fetch %s and read it with git", maxDiff>>20, detail.Branch)
	}
	if err != nil {
		return detail, Diff{}, err
	}
	return detail, Diff{detail.Head, detail.Since, visible.Text(string(patch)), change.RisksOf(detail.Files), detail.Warnings}, nil
}
