package controller

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"strings"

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

const maxDiff = 64 << 20

func (c Call[In, Out]) path() string {
	if strings.HasPrefix(string(c), urlCalls) {
		return "/v1/" + string(c)
	}
	return "/v1/call/" + string(c)
}

func (c Call[In, Out]) handle(mux *http.ServeMux, do func(context.Context, In) (Out, error)) {
	mux.Handle("POST "+c.path(), serveJSON(http.StatusOK, func(r *http.Request, in In) (Out, error) { return do(r.Context(), in) }))
}

func (s *Server) adminAPI() http.Handler {
	mux, build := newMux(), buildID()
	ControllerStatus.handle(mux, func(context.Context, None) (Status, error) {
		return Status{os.Getpid(), s.service.Login().Origin, s.paths.Root, s.paths.AdminSocket, s.paths.WorkspaceSocket}, nil
	})
	controllerStop.handle(mux, func(context.Context, None) (None, error) { s.stop(); return None{}, nil })
	ServiceShow.handle(mux, func(context.Context, None) (Service, error) { return s.service, nil })
	s.projectCalls(mux)
	s.repoCalls(mux)
	s.reviewCalls(mux)
	s.ciCalls(mux)
	s.forgeCalls(mux)
	s.urlCalls(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if theirs := r.Header.Get(buildHeader); theirs != "" && theirs != build {
			reply(w, http.StatusConflict, failure{"the controller is another build of dim: run `dim controller restart`"})
			return
		}
		s.catchUp(r)
		mux.ServeHTTP(w, r)
	})
}

func (s *Server) projectCalls(mux *http.ServeMux) {
	p := s.projects
	ProjectBegin.handle(mux, func(_ context.Context, in Named) (project.Project, error) { return p.Begin(in.Name) })
	ProjectFinish.handle(mux, func(_ context.Context, in Outcome) (project.Project, error) { return p.Finish(in.Project, in.Failure) })
	ProjectList.handle(mux, func(context.Context, None) ([]project.Project, error) { return p.List() })
	ProjectShow.handle(mux, func(_ context.Context, in Named) (project.Project, error) { return p.Get(in.Name) })
	ProjectRemove.handle(mux, func(_ context.Context, in Named) (None, error) { return None{}, p.Remove(in.Name) })
	ProjectPurge.handle(mux, func(_ context.Context, in Named) (None, error) { return None{}, p.Purge(in.Name) })
	ProjectLog.handle(mux, func(_ context.Context, in Named) ([]project.Event, error) { return p.Events(in.Name) })
	GrantIssue.handle(mux, func(_ context.Context, in project.Grant) (project.Grant, error) {
		return p.Issue(in.Project, in.Workspace, in.ID)
	})
	GrantRevoke.handle(mux, func(_ context.Context, in Named) (None, error) {
		// The grant goes first, so that the workspace cannot request a URL in between.
		grantErr := p.Revoke(in.Name)
		urlsErr := s.urls.RevokeAll(in.Name) // also if there was no grant
		return None{}, cmp.Or(grantErr, urlsErr)
	})
	GrantList.handle(mux, func(context.Context, None) ([]project.Grant, error) { return p.Grants() })
}

func (s *Server) repoCalls(mux *http.ServeMux) {
	RepoDeclare.handle(mux, func(ctx context.Context, in Declaration) (project.Repository, error) {
		return s.projects.Declare(context.WithoutCancel(ctx), in.Project, in.Spec)
	})
	RepoImported.handle(mux, func(ctx context.Context, in Outcome) (project.Repository, error) {
		return s.projects.Imported(context.WithoutCancel(ctx), in.Repo, in.DefaultRef, in.Failure)
	})
	RepoProtect.handle(mux, func(_ context.Context, in Protection) (project.Repository, error) {
		return s.projects.Protect(in.Repo, in.Patterns)
	})
	RepoDelete.handle(mux, func(ctx context.Context, id forge.Repo) (None, error) {
		if err := s.projects.Delete(id); err != nil {
			return None{}, err
		}
		return None{}, s.reviews.Forget(ctx, id)
	})
	RepoOpen.handle(mux, func(ctx context.Context, id forge.Repo) (project.Managed, error) { return s.projects.Open(ctx, id) })
}

func (s *Server) reviewCalls(mux *http.ServeMux) {
	var host forge.Actor
	ReviewCreate.handle(mux, func(ctx context.Context, in review.Proposal) (review.Review, error) {
		return s.reviews.Create(ctx, host, in)
	})
	ReviewList.handle(mux, func(ctx context.Context, in Listing) ([]review.Review, error) {
		return s.reviews.List(ctx, in.Project, in.All)
	})
	ReviewShow.handle(mux, func(ctx context.Context, id review.ID) (review.Detail, error) {
		detail, err := s.reviews.Show(ctx, id)
		if err != nil {
			return detail, err
		}
		return detail, s.reviews.Displayed(ctx, detail)
	})
	ReviewDiff.handle(mux, func(ctx context.Context, id review.ID) (Diff, error) {
		detail, diff, err := s.diff(ctx, id)
		if err != nil {
			return diff, err
		}
		return diff, s.reviews.Displayed(ctx, detail)
	})
	ReviewComment.handle(mux, func(ctx context.Context, in review.Request) (review.Review, error) {
		return s.reviews.Comment(ctx, host, in)
	})
	ReviewApprove.handle(mux, s.reviews.Approve)
	ReviewReject.handle(mux, s.reviews.Reject)
	ReviewMerge.handle(mux, s.reviews.Merge)
	ReviewClose.handle(mux, s.reviews.Close)
	ReviewWeb.handle(mux, func(_ context.Context, id review.ID) (string, error) { return s.reviewLink(id) })
}

func (s *Server) diff(ctx context.Context, id review.ID) (review.Detail, Diff, error) {
	detail, err := s.reviews.Show(ctx, id)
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
	return detail, Diff{detail.Head, visible.Text(string(patch)), change.RisksOf(detail.Files), detail.Warnings}, nil
}
