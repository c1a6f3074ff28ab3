package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"paddock/internal/change"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

// mergeAttempts bounds the retries when pushes keep moving an unprotected target.
const mergeAttempts = 5

var errBranchMoved = errors.New("a branch kept moving during the merge: try again")

// Merge lands the approved commit, all at once or not at all. A request that names
// a commit which is already merged succeeds, and changes nothing.
func (s *Service) Merge(ctx context.Context, q Request) (r Review, err error) {
	ctx = context.WithoutCancel(ctx)
	for range mergeAttempts {
		r, err = s.act(ctx, q, func(p *projectReviews, r *Review, now tips) error {
			return p.logRefusal(*r, "merge", p.merge(ctx, r, now, q))
		})
		if !errors.Is(err, errBranchMoved) {
			break
		}
	}
	return r, err
}

func (p *projectReviews) merge(ctx context.Context, r *Review, now tips, q Request) error {
	if r.State == Merged && q.Commit != "" {
		return p.checkIsHead(ctx, *r, q.Commit)
	}
	if err := r.checkActive(); err != nil {
		return err
	}
	// Only an approved commit is merged, and the approval has named it.
	q.Commit = cmp.Or(q.Commit, r.Head)
	said, err := p.accept(ctx, forge.Actor{}, *r, now, q)
	if err != nil {
		return err
	}
	local := p.host.Local(r.Repo())
	m, conditions, err := tryMerge(ctx, local, *r, now)
	if err != nil {
		return err
	}
	for _, check := range conditions {
		if check.Status != Passed {
			return refusal.New("cannot merge review %d: %s", r.Number, check.Detail)
		}
	}
	ignored := ""
	for _, check := range p.ci.Checks(ctx, *r, now.target) {
		if check.Status == Passed {
			continue
		}
		if !q.IgnoreChecks {
			return refusal.New("cannot merge review %d: %s (--ignore-checks merges without it)", r.Number, check.Detail)
		}
		ignored = "with --ignore-checks: " + check.Detail
	}
	plan := Merging{Old: now.target, New: r.Head, Method: "fast-forward"}
	if q.Squash || m.Kind != change.Forward {
		if plan, err = commitMerge(ctx, local, *r, now, m.Tree, q.Squash); err != nil {
			return err
		}
	}
	kept, err := local.Refs(ctx, r.keepRef())
	if err != nil {
		return err
	}
	plan.Ignored, plan.Said, r.Merging = ignored, said, &plan
	if err := p.save(r); err != nil {
		return err
	}
	// The first update moves nothing: it fails the transaction if the branch has moved.
	branch, into := forge.Heads+r.Branch, forge.Heads+r.Into
	moveErr := p.host.Move(ctx, r.Repo(), forge.Update{Ref: branch, Old: r.Head, New: r.Head},
		forge.Update{Ref: into, Old: plan.Old, New: plan.New}, forge.Update{Ref: r.keepRef(), Old: kept[r.keepRef()], New: r.Head})
	if err := p.finishMerge(ctx, r); err != nil || r.State == Merged {
		return err
	}
	if after, err := p.readTips(ctx, *r); err == nil && after != now {
		return errBranchMoved
	}
	return moveErr
}

// finishMerge finds out from the repository whether an attempted merge happened, and records
// the answer. It follows every attempt, and is repeated after a crash.
func (p *projectReviews) finishMerge(ctx context.Context, r *Review) error {
	plan, into := *r.Merging, forge.Heads+r.Into
	landed, err := p.host.Local(r.Repo()).Run(ctx, "for-each-ref", "--format=%(refname)", "--contains="+plan.New, into)
	// An unknown commit is one that never landed, and has been collected since.
	if err != nil && !git.ExitedWith(err, 129) {
		return err
	}
	r.Merging = nil
	if landed != into {
		return p.save(r)
	}
	r.State, r.Target, r.MergeCommit = Merged, plan.Old, plan.New
	plan.Said.Body = strings.TrimSpace(plan.Ignored + "\n" + plan.Said.Body)
	r.add(forge.Actor{}, Merged, plan.Said)
	event := project.Event{
		Kind: "merge", Repo: r.Repository, Review: r.Number, Ref: into, Old: plan.Old, Commit: plan.New,
		Detail: strings.TrimSpace(fmt.Sprintf("%s of %s at %s %s", plan.Method, r.Branch, forge.Abbrev(r.Head), plan.Ignored)),
	}
	push := forge.Push{Repo: r.Repo(), Updates: []forge.Update{{Ref: into, Old: plan.Old, New: plan.New}}}
	// Before the record is saved, so that a crash cannot lose the target's run.
	p.ci.Pushed(ctx, push)
	// The branch has moved, so each step is tried whatever became of the others.
	logErr := p.projects.Log(r.Project, event)
	saveErr := p.save(r)
	movedErr := p.moved(ctx, push)
	var protectErr error
	if p.hasRepository(*r) {
		// After its first merge, a repository that began empty takes no more direct pushes.
		_, protectErr = p.projects.Protect(r.Repo(), nil)
	}
	return errors.Join(logErr, saveErr, movedErr, protectErr)
}

func commitMerge(ctx context.Context, local git.Repo, r Review, now tips, tree string, squash bool) (_ Merging, err error) {
	name, email := project.Identity(ctx)
	local = local.WithConfig("user.name="+cmp.Or(name, "dim"), "user.email="+cmp.Or(email, "dim@dim.invalid"))
	plan, commit := Merging{Old: now.target, Method: "merge"}, git.Commit{Tree: tree}
	if now.target != "" {
		commit.Parents = append(commit.Parents, now.target)
	}
	if squash {
		plan.Method = "squash"
		author, err := local.Run(ctx, "log", "-1", "--format=%an%n%ae", r.Head)
		if err != nil {
			return plan, err
		}
		name, email, _ := strings.Cut(author, "\n")
		local = local.WithConfig("author.name="+name, "author.email="+email)
	} else {
		commit.Parents = append(commit.Parents, r.Head)
	}
	commit.Message = fmt.Sprintf("%s\n\nMerges review %d, %s at %s, into %s.\n", visible.Line(r.Title), r.Number, r.Branch, r.Head, r.Into)
	plan.New, err = local.WriteCommit(ctx, commit)
	return plan, err
}
