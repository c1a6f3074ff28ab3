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

// mergeAttempts bounds the retries when pushes keep moving an open target.
const mergeAttempts = 5

var errOvertaken = errors.New("a branch kept moving during the merge: try again")

// Merge lands the approved commit, all at once or not at all.
func (s *Service) Merge(ctx context.Context, q Request) (r Review, err error) {
	ctx = context.WithoutCancel(ctx)
	for range mergeAttempts {
		r, err = s.act(ctx, q, func(b *book, r *Review, now tips) error {
			return b.refused(*r, "merge", b.merge(ctx, r, now, q))
		})
		if !errors.Is(err, errOvertaken) {
			break
		}
	}
	return r, err
}

func (b *book) merge(ctx context.Context, r *Review, now tips, q Request) error {
	if err := cmp.Or(r.checkActive(), b.checkIsHead(ctx, *r, cmp.Or(q.Commit, r.Head))); err != nil {
		return err
	}
	local := b.host.Local(r.Repo())
	m, err := change.TryMerge(ctx, local, change.Proposal{Base: now.target, Head: r.Head})
	if err != nil {
		return err
	}
	conditions, err := checks(ctx, local, *r, now, m)
	if err != nil {
		return err
	}
	for _, check := range conditions {
		if check.Status != Passed {
			return refusal.New("cannot merge review %d: %s", r.Number, check.Detail)
		}
	}
	ignored := ""
	for _, check := range b.ciChecks(ctx, *r, now) {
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
	pinned, err := local.Refs(ctx, r.pin())
	if err != nil {
		return err
	}
	plan.Ignored, r.Merging = ignored, &plan
	if err := b.save(r); err != nil {
		return err
	}
	branch, into := forge.Heads+r.Branch, forge.Heads+r.Into
	moveErr := b.host.Move(ctx, r.Repo(), forge.Update{Ref: branch, Old: r.Head, New: r.Head},
		forge.Update{Ref: into, Old: plan.Old, New: plan.New}, forge.Update{Ref: r.pin(), Old: pinned[r.pin()], New: r.Head})
	if err := b.settle(ctx, r); err != nil || r.State == Merged {
		return err
	}
	if refs, err := local.Refs(ctx, branch, into); err == nil && now != (tips{refs[branch], refs[into]}) {
		return errOvertaken
	}
	return moveErr
}

// settle finds out from the repository whether an attempted merge happened.
func (b *book) settle(ctx context.Context, r *Review) error {
	plan, into := *r.Merging, forge.Heads+r.Into
	landed, err := b.host.Local(r.Repo()).Run(ctx, "for-each-ref", "--format=%(refname)", "--contains="+plan.New, into)
	// An unknown commit is one that never landed, and has been collected since.
	if err != nil && !git.ExitedWith(err, 129) {
		return err
	}
	r.Merging = nil
	if landed != into {
		return b.save(r)
	}
	r.State, r.Target, r.MergeCommit = Merged, plan.Old, plan.New
	r.remark(forge.Actor{}, Merged, plan.Ignored)
	event := project.Event{
		Kind: "merge", Repo: r.Repository, Review: r.Number, Ref: into, Old: plan.Old, Commit: plan.New,
		Detail: strings.TrimSpace(fmt.Sprintf("%s of %s at %s %s", plan.Method, r.Branch, forge.Abbrev(r.Head), plan.Ignored)),
	}
	push := forge.Push{Repo: r.Repo(), Updates: []forge.Update{{Ref: into, Old: plan.Old, New: plan.New}}}
	// Before the record is saved, so that a crash cannot lose the target's run.
	b.ci.Pushed(ctx, push)
	err = errors.Join(b.projects.Log(r.Project, event), b.save(r), b.moved(ctx, push))
	if b.holds(*r) {
		// A repository that has begun to take merges is past its seeding.
		_, protectErr := b.projects.Protect(r.Repo(), nil)
		err = errors.Join(err, protectErr)
	}
	return err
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
