package controller

import (
	"paddock/internal/change"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
)

// A Call is one operation of the admin API, POST /v1/call/NAME, with the types
// of its request and reply.
type Call[In, Out any] string

// The admin API.
const (
	ControllerStatus Call[None, Status]  = "controller.status"
	controllerStop   Call[None, None]    = "controller.stop"
	ServiceShow      Call[None, Service] = "service.show"

	ProjectBegin  Call[Named, project.Project]   = "project.begin"
	ProjectFinish Call[Outcome, project.Project] = "project.finish"
	ProjectList   Call[None, []project.Project]  = "project.list"
	ProjectShow   Call[Named, project.Project]   = "project.show"
	ProjectRemove Call[Named, None]              = "project.remove"
	ProjectPurge  Call[Named, None]              = "project.purge"
	ProjectLog    Call[Named, []project.Event]   = "project.log"

	RepoDeclare  Call[Declaration, project.Repository] = "repo.declare"
	RepoImported Call[Outcome, project.Repository]     = "repo.imported"
	RepoOpen     Call[forge.Repo, project.Managed]     = "repo.open"
	RepoProtect  Call[Protection, project.Repository]  = "repo.protect"
	RepoDelete   Call[forge.Repo, None]                = "repo.delete"

	GrantIssue  Call[project.Grant, project.Grant] = "grant.issue"
	GrantRevoke Call[Named, None]                  = "grant.revoke"
	GrantList   Call[None, []project.Grant]        = "grant.list"

	ReviewCreate  Call[review.Proposal, review.Review] = "review.create"
	ReviewList    Call[Listing, []review.Review]       = "review.list"
	ReviewShow    Call[review.ID, review.Detail]       = "review.show"
	ReviewDiff    Call[review.ID, Diff]                = "review.diff"
	ReviewComment Call[review.Request, review.Review]  = "review.comment"
	ReviewApprove Call[review.Request, review.Review]  = "review.approve"
	ReviewReject  Call[review.Request, review.Review]  = "review.reject"
	ReviewMerge   Call[review.Request, review.Review]  = "review.merge"
	ReviewClose   Call[review.Request, review.Review]  = "review.close"
	ReviewWeb     Call[review.ID, string]              = "review.web"
)

// None is an empty request or reply.
type None struct{}

// Named names a project or a workspace.
type Named struct {
	Name string `json:"name"`
}

// Status describes the running controller.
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

// A Diff is a review's changes, with control characters spelled out.
type Diff struct {
	Head  string        `json:"head"`
	Patch string        `json:"patch"`
	Risks []change.Risk `json:"risks"`
	// Warnings say what would land that the patch does not show.
	Warnings []string `json:"warnings"`
}
