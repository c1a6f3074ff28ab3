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

// Merge plans the review's merge into a commit, and returns the commit that would land.
func (e *entry) Merge(ctx context.Context, onto string) (string, error) {
	m, said, err := e.try(ctx, onto)
	if err != nil {
		return "", err
	}
	e.plan = Merging{Old: onto, New: e.head, Method: "fast-forward"}
	if e.request.Squash || m.Kind != change.Forward {
		local := e.service.host.Local(e.review.Repo())
		e.plan, err = commitMerge(ctx, local, e.review, tips{head: e.head, target: onto}, m.Tree, e.request.Squash)
	}
	e.plan.Said = said
	return e.plan.New, err
}

// try reads the review anew, and refuses its merge into a commit for any reason other than CI.
func (e *entry) try(ctx context.Context, onto string) (m change.Merge, said Comment, err error) {
	var head string
	r, err := e.service.with(ctx, e.request.ID, func(p *projectReviews, r *Review, now tips) (err error) {
		if err := r.checkActive(); err != nil {
			return err
		}
		// Only an approved commit is merged, so what was displayed last does not matter.
		q := e.request
		q.Commit, head = cmp.Or(q.Commit, r.Head), now.head
		said, err = p.accept(ctx, forge.Actor{}, *r, now, q)
		return err
	})
	if err != nil {
		return m, said, err
	}
	e.review = r
	m, err = e.checkConditions(ctx, r, tips{head: head, target: onto})
	return m, said, err
}

// checkConditions refuses a merge for any reason other than CI.
func (e *entry) checkConditions(ctx context.Context, r Review, now tips) (change.Merge, error) {
	m, conditions, err := tryMerge(ctx, e.service.host.Local(r.Repo()), r, now)
	if err != nil {
		return m, err
	}
	if check, found := firstUnpassed(conditions); found {
		return m, e.cannotMerge(check.Detail)
	}
	if r.Head != e.head {
		return m, refusal.Wrap(&MovedError{ID: r.ID, Branch: r.Branch, Shown: e.head, Head: r.Head})
	}
	return m, nil
}

// refuse leaves the entry out, and logs why. A repeatable one that is already merged has succeeded.
func (e *entry) refuse(ctx context.Context, why error) {
	r, err := e.service.with(ctx, e.request.ID, func(p *projectReviews, r *Review, _ tips) error {
		if r.State == Merged && e.repeatable {
			return p.checkIsHead(ctx, *r, cmp.Or(e.request.Commit, r.Head))
		}
		return p.logRefusal(*r, "merge", why)
	})
	if r.Number != 0 {
		e.review = r
	}
	e.settle(err)
}

// land moves the target as planned. Anything may have happened during the checks, so it
// judges all again under the project's lock, and gives errBranchMoved if the plan is out of date.
func (e *entry) land(ctx context.Context) error {
	r, err := e.service.with(ctx, e.request.ID, func(p *projectReviews, r *Review, now tips) error {
		if now.target != e.plan.Old || !r.State.Active() || r.Head != e.head {
			return errBranchMoved
		}
		if _, err := e.checkConditions(ctx, *r, now); err != nil {
			return p.logRefusal(*r, "merge", err)
		}
		plan := e.plan
		if check, found := firstUnpassed(p.ci.Known(ctx, *r, now.target)); found {
			if !e.request.IgnoreChecks {
				return errBranchMoved // a rerun has taken the place of the verdict
			}
			plan.Ignored = "with --ignore-checks: " + check.Detail
		}
		return p.merge(ctx, r, now, plan)
	})
	if r.Number != 0 {
		e.review = r
	}
	return err
}

// merge moves the refs, all at once or not at all.
func (p *projectReviews) merge(ctx context.Context, r *Review, now tips, plan Merging) error {
	kept, err := p.host.Local(r.Repo()).Refs(ctx, r.keepRef())
	if err != nil {
		return err
	}
	r.Merging = &plan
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
