// Package review is the gate in front of protected branches: anyone in a
// project may propose and comment, and only the host approves and merges.
package review

import (
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/state"
)

// Limits on what one review, and one project, may hold.
const (
	MaxTitle    = 300
	MaxComment  = 64 << 10
	MaxComments = 1000
	MaxOpen     = 1000
)

// A State is where a review stands. New commits take it back to Open.
type State string

const (
	Open     State = "open"
	Approved State = "approved"
	Rejected State = "rejected"
	Merged   State = "merged"
	Closed   State = "closed"
	// Reopened is only ever the Verdict of a comment. The review is then Open.
	Reopened State = "reopened"
)

// Active reports whether the review may still be merged.
func (s State) Active() bool { return s != Merged && s != Closed }

// An ID names a review. Numbers run through a whole project.
type ID struct {
	Project string `json:"project"`
	Number  int    `json:"number"`
}

// A Review asks for one branch to be merged into another.
type Review struct {
	Version state.Version `json:"schemaVersion"`
	ID
	Repository string `json:"repository"`
	Branch     string `json:"branch"`
	Into       string `json:"into"`
	Title      string `json:"title"`
	Author     string `json:"author"`
	// Head is the branch's commit, and the one that State is about.
	Head  string `json:"head"`
	State State  `json:"state"`
	// Displayed is the commit that show or diff last showed to the host, or that it last judged.
	Displayed string `json:"displayed,omitempty"`
	// DisplayedOn and ApprovedOn are the commits of Into that the merge was shown and approved with.
	DisplayedOn string `json:"displayedOn,omitempty"`
	ApprovedOn  string `json:"approvedOn,omitempty"`
	// Target is the commit of Into when the review ended.
	Target      string    `json:"target,omitempty"`
	MergeCommit string    `json:"mergeCommit,omitempty"`
	Merging     *Merging  `json:"merging,omitempty"`
	Comments    []Comment `json:"comments"`
	// Read is how many of the comments the host has been shown.
	Read      int       `json:"read,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	// PushedAt is when Head last changed.
	PushedAt  time.Time `json:"pushedAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Merging is written before a merge, so that one which a crash cuts short can be finished.
type Merging struct {
	Old    string `json:"old"`
	New    string `json:"new"`
	Method string `json:"method"`
	// Ignored is the check that the host chose to merge without.
	Ignored string `json:"ignored,omitempty"`
	// Said is what the host wrote with the merge.
	Said Comment `json:"said,omitzero"`
}

func (r Review) Repo() forge.Repo { return forge.Repo{Project: r.Project, Alias: r.Repository} }
