package gitea

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"paddock/internal/dim/forge"
)

// An Activity changes whenever something is said on a pull request.
type Activity struct {
	Number   int       `json:"number"`
	Updated  time.Time `json:"updated_at"`
	Comments int       `json:"comments"`
}

type Pull struct {
	Number int        `json:"number"`
	Title  string     `json:"title"`
	State  string     `json:"state"`
	Merged bool       `json:"merged"`
	User   User       `json:"user"`
	Head   PullBranch `json:"head"`
	Base   PullBranch `json:"base"`
}

// A PullBranch is the source or the target of a pull request.
type PullBranch struct {
	Branch string `json:"label"`
	Repo   int64  `json:"repo_id"`
}

// IsOpen reports whether the pull request is neither merged nor closed.
func (p Pull) IsOpen() bool { return p.State == "open" }

// A Comment is a comment, the text of a review, or a note on a line.
type Comment struct {
	ID   int64  `json:"id"`
	User User   `json:"user"`
	Body string `json:"body"`
	Path string `json:"path"`
	Line int    `json:"position"`
	// Key tells apart all remarks on a server.
	Key string `json:"-"`
}

func pullPath(repo forge.Repo, number int) string {
	return repoPath(repo) + "/pulls/" + strconv.Itoa(number)
}

func commentsPath(repo forge.Repo, number int) string {
	return repoPath(repo) + "/issues/" + strconv.Itoa(number) + "/comments"
}

// OpenPulls lists the open pull requests, as issues, which costs Gitea far less.
func (l Login) OpenPulls(ctx context.Context, repo forge.Repo) ([]Activity, error) {
	return list[Activity](ctx, l, repoPath(repo)+"/issues", "&type=pulls&state=open")
}

// Pull returns one pull request. One that was deleted comes back as the zero value, which is not open.
func (l Login) Pull(ctx context.Context, repo forge.Repo, number int) (Pull, error) {
	pull, err := get[Pull](ctx, l, pullPath(repo, number))
	if IsMissing(err) {
		_, err = get[repository](ctx, l, repoPath(repo))
	}
	return pull, err
}

// CreatePull opens a pull request, and returns its number.
func (l Login) CreatePull(ctx context.Context, repo forge.Repo, branch, into, title, body string) (int, error) {
	pull, err := call[Pull](ctx, l, http.MethodPost, repoPath(repo)+"/pulls", map[string]string{"head": branch, "base": into, "title": fmt.Sprintf("%.250s", title), "body": body})
	return pull.Number, err
}

// ClosePull closes a pull request unmerged.
func (l Login) ClosePull(ctx context.Context, repo forge.Repo, number int) error {
	return send(ctx, l, http.MethodPatch, repoPath(repo)+"/issues/"+strconv.Itoa(number), map[string]string{"state": "closed"})
}

// ReopenPull undoes ClosePull.
func (l Login) ReopenPull(ctx context.Context, repo forge.Repo, number int) error {
	return send(ctx, l, http.MethodPatch, pullPath(repo, number), map[string]string{"state": "open"})
}

// MarkMerged says that commit, which the target already has, merged a pull request.
func (l Login) MarkMerged(ctx context.Context, repo forge.Repo, number int, commit string) error {
	return send(ctx, l, http.MethodPost, pullPath(repo, number)+"/merge", map[string]string{"Do": "manually-merged", "MergeCommitID": commit})
}

// AddComment adds Markdown to a pull request's conversation.
func (l Login) AddComment(ctx context.Context, repo forge.Repo, number int, body string) error {
	return send(ctx, l, http.MethodPost, commentsPath(repo, number), map[string]string{"body": body})
}

// Comments lists what has been said on a pull request. Drafts are left out.
func (l Login) Comments(ctx context.Context, repo forge.Repo, number int) ([]Comment, error) {
	type verdict struct {
		Comment
		State string `json:"state"`
		Notes int    `json:"comments_count"`
	}
	comments, err := get[[]Comment](ctx, l, commentsPath(repo, number))
	if err != nil {
		return nil, err
	}
	verdicts, err := list[verdict](ctx, l, pullPath(repo, number)+"/reviews", "")
	for _, v := range verdicts {
		said, submitted := map[string]string{"COMMENT": "", "APPROVED": "Approves, on Gitea.", "REQUEST_CHANGES": "Asks for changes, on Gitea."}[v.State]
		if !submitted {
			continue
		}
		v.Key, v.Body = fmt.Sprint("review ", v.ID), strings.TrimSpace(said+"\n"+v.Body)
		comments = append(comments, v.Comment)
		if v.Notes > 0 {
			notes, err := get[[]Comment](ctx, l, fmt.Sprintf("%s/reviews/%d/comments", pullPath(repo, number), v.ID))
			if err != nil {
				return nil, err
			}
			comments = append(comments, notes...)
		}
	}
	for i, comment := range comments {
		if comment.Key == "" {
			comments[i].Key = fmt.Sprint("comment ", comment.ID)
		}
	}
	return comments, err
}

// A Status is what one check says of one commit.
type Status struct {
	Name   string `json:"context"` // a later status of the same name replaces this one
	State  string `json:"state"`   // pending, success, failure or error
	Detail string `json:"description"`
}

// SetStatus shows a status beside a commit, unless Gitea has no such commit.
func (l Login) SetStatus(ctx context.Context, repo forge.Repo, commit string, status Status) error {
	status.Detail = fmt.Sprintf("%.250s", status.Detail)
	if err := send(ctx, l, http.MethodPost, repoPath(repo)+"/statuses/"+commit, status); !IsMissing(err) {
		return err
	}
	return nil
}
