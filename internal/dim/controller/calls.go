package controller

import (
	"cmp"
	"context"
	"os"

	"paddock/internal/dim/ci"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/dim/review"
)

// The calls of the admin API, each with what the controller does for it. Those
// about URLs are in urls.go.
var (
	ControllerStatus = define("controller.status", func(c caller, _ None) (Status, error) {
		return Status{os.Getpid(), c.service.Login().Origin, c.paths.Root, c.paths.AdminSocket, c.paths.WorkspaceSocket}, nil
	})
	controllerStop = define("controller.stop", func(c caller, _ None) (None, error) { c.stop(); return None{}, nil })
	ServiceShow    = define("service.show", func(c caller, _ None) (Service, error) { return c.service, nil })
	ForgeShow      = define("forge.show", func(c caller, _ None) (Forge, error) { return c.describeForge(c.Context()), nil })
	ForgeSync      = define("forge.sync", func(c caller, in Named) (Forge, error) { return c.syncForge(c.Context(), in.Name) })

	ProjectBegin  = define("project.begin", func(c caller, in Named) (project.Project, error) { return c.projects.Begin(in.Name) })
	ProjectFinish = define("project.finish", func(c caller, in Outcome) (project.Project, error) { return c.projects.Finish(in.Project, in.Failure) })
	ProjectList   = define("project.list", func(c caller, _ None) ([]project.Project, error) { return c.projects.List() })
	ProjectShow   = define("project.show", func(c caller, in Named) (project.Project, error) { return c.projects.Get(in.Name) })
	ProjectRemove = define("project.remove", func(c caller, in Named) (None, error) { return None{}, c.projects.Remove(in.Name) })
	ProjectPurge  = define("project.purge", func(c caller, in Named) (None, error) { return None{}, c.projects.Purge(in.Name) })
	ProjectLog    = define("project.log", func(c caller, in Named) ([]project.Event, error) { return c.projects.Events(in.Name) })

	RepoDeclare = define("repo.declare", func(c caller, in Declaration) (project.Repository, error) {
		return c.projects.Declare(context.WithoutCancel(c.Context()), in.Project, in.Spec)
	})
	RepoImported = define("repo.imported", func(c caller, in Outcome) (project.Repository, error) {
		return c.projects.Imported(context.WithoutCancel(c.Context()), in.Repo, in.DefaultRef, in.Failure)
	})
	RepoOpen    = define("repo.open", func(c caller, id forge.Repo) (project.Managed, error) { return c.projects.Open(c.Context(), id) })
	RepoProtect = define("repo.protect", func(c caller, in Protection) (project.Repository, error) {
		return c.projects.Protect(in.Repo, in.Patterns)
	})
	RepoDelete = define("repo.delete", func(c caller, id forge.Repo) (None, error) {
		if err := c.projects.Delete(id); err != nil {
			return None{}, err
		}
		return None{}, c.reviews.Forget(c.Context(), id)
	})

	GrantIssue = define("grant.issue", func(c caller, in project.WorkspaceGrant) (project.WorkspaceGrant, error) {
		return c.projects.Issue(in.Project, in.Workspace, in.ID)
	})
	GrantList   = define("grant.list", func(c caller, _ None) ([]project.WorkspaceGrant, error) { return c.projects.WorkspaceGrants() })
	GrantRevoke = define("grant.revoke", func(c caller, in Named) (None, error) {
		// The workspace grant goes first, so that the workspace cannot request a URL in between.
		grantErr := c.projects.Revoke(in.Name)
		urlsErr := c.urls.RevokeAll(in.Name) // also if there was no grant
		return None{}, cmp.Or(grantErr, urlsErr)
	})

	ReviewCreate = define("review.create", func(c caller, in review.Proposal) (review.Review, error) {
		return c.reviews.Create(c.Context(), c.Actor(), in)
	})
	ReviewList = define("review.list", func(c caller, in Listing) ([]review.Review, error) {
		return c.reviews.List(c.Context(), in.Project, in.All)
	})
	ReviewSummaries = define("review.summaries", func(c caller, in Listing) ([]review.Summary, error) {
		return c.reviews.Summaries(c.Context(), in.Project, in.All)
	})
	ReviewShow = define("review.show", func(c caller, id review.ID) (review.Detail, error) {
		detail, err := c.reviews.Show(c.Context(), id)
		if err != nil {
			return detail, err
		}
		if err := c.reviews.MarkRead(c.Context(), detail.Review); err != nil {
			return detail, err
		}
		return detail, c.reviews.Displayed(c.Context(), detail)
	})
	ReviewDiff = define("review.diff", func(c caller, in DiffRequest) (Diff, error) {
		detail, diff, err := c.diff(c.Context(), in)
		if err != nil {
			return diff, err
		}
		return diff, c.reviews.Displayed(c.Context(), detail)
	})
	ReviewComment = define("review.comment", func(c caller, in review.Request) (review.Review, error) {
		return c.reviews.Comment(c.Context(), c.Actor(), in)
	})
	ReviewApprove = define("review.approve", func(c caller, in review.Request) (review.Review, error) { return c.reviews.Approve(c.Context(), in) })
	ReviewReject  = define("review.reject", func(c caller, in review.Request) (review.Review, error) { return c.reviews.Reject(c.Context(), in) })
	ReviewMerge   = define("review.merge", func(c caller, in review.Request) (review.Review, error) {
		outcomes, err := c.reviews.MergeAll(c.Context(), review.Queue{Request: in, Numbers: []int{in.Number}}, notesOf(c.Context()))
		if err != nil {
			return review.Review{}, err
		}
		return outcomes[0].Review, outcomes[0].Err
	})
	ReviewMergeAll = define("review.merge-all", func(c caller, in review.Queue) ([]review.Outcome, error) {
		return c.reviews.MergeAll(c.Context(), in, notesOf(c.Context()))
	})
	ReviewClose  = define("review.close", func(c caller, in review.Request) (review.Review, error) { return c.reviews.Close(c.Context(), in) })
	ReviewReopen = define("review.reopen", func(c caller, in review.Request) (review.Review, error) { return c.reviews.Reopen(c.Context(), in) })
	ReviewWait   = define("review.wait", func(c caller, in review.Watch) (review.News, error) {
		return c.reviews.Wait(c.Context(), c.Actor(), in)
	})
	ReviewWeb = define("review.web", func(c caller, id review.ID) (string, error) { return c.reviewLink(id) })

	RunnerEnable  = define("runner.enable", func(c caller, in ci.Settings) (ci.Runner, error) { return c.ci.Enable(in) })
	RunnerShow    = define("runner.show", func(c caller, in Named) (ci.Runner, error) { return c.ci.Runner(in.Name) })
	RunnerList    = define("runner.list", func(c caller, _ None) ([]ci.Runner, error) { return c.ci.Runners() })
	RunnerStop    = define("runner.stop", func(c caller, in Named) (ci.Runner, error) { return c.ci.Stop(in.Name) })
	RunnerDisable = define("runner.disable", func(c caller, in Named) (None, error) { return None{}, c.ci.Disable(in.Name) })

	RunList  = define("run.list", func(c caller, in Named) ([]ci.Run, error) { return c.ci.Runs(in.Name) })
	RunLog   = define("run.log", func(c caller, at ci.Cursor) (ci.LogChunk, error) { return c.ci.Log(c.Context(), at) })
	RunAgain = define("run.again", func(c caller, id ci.ID) (ci.Run, error) { return c.ci.Rerun(id) })

	SecretSet    = define("secret.set", func(c caller, in ci.Secret) (None, error) { return None{}, c.ci.SetSecret(in) })
	SecretList   = define("secret.list", func(c caller, in Named) ([]string, error) { return c.ci.SecretNames(in.Name) })
	SecretRemove = define("secret.remove", func(c caller, in ci.Secret) (None, error) { return None{}, c.ci.RemoveSecret(in) })
)
