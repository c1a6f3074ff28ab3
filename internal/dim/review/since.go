package review

import (
	"cmp"
	"context"
	"slices"

	"paddock/internal/change"
	"paddock/internal/dim/forge"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

// LastLook returns the host's last approval or rejection, if there is one.
func (r Review) LastLook() (Comment, bool) {
	for _, c := range slices.Backward(r.Comments) {
		if c.Verdict == Approved || c.Verdict == Rejected {
			return c, true
		}
	}
	return Comment{}, false
}

// keepLook keeps the commit of a verdict through forced pushes, to compare later ones with.
func (p *projectReviews) keepLook(ctx context.Context, r Review) error {
	ref := forge.VerdictRef(r.Number)
	kept, err := p.host.Local(r.Repo()).Refs(ctx, ref)
	if err != nil || kept[ref] == r.Head {
		return err
	}
	return p.host.Move(ctx, r.Repo(), forge.Update{Ref: ref, Old: kept[ref], New: r.Head})
}

// SinceLastLook narrows the Files, Set and Patch of d to what has changed after its
// LastLook. The rest, with the warnings, stays that of the whole change.
func (s *Service) SinceLastLook(ctx context.Context, d Detail) (Detail, error) {
	look, found := d.LastLook()
	if !found {
		return d, refusal.New("review %d has had no verdict yet, so all of it is new", d.Number)
	}
	local := s.host.Local(d.Repo())
	// Verdicts of release 0.1.0 name no commit of the target.
	earlier := change.Proposal{Base: cmp.Or(look.On, d.On), Head: look.Commit}
	needed := slices.DeleteFunc([]string{earlier.Base, earlier.Head}, func(id string) bool { return id == "" })
	present, err := local.Present(ctx, needed)
	if err != nil {
		return d, err
	}
	if len(present) < len(needed) {
		return d, refusal.New("the commits of the last verdict on review %d are gone after a forced push: read the whole change", d.Number)
	}
	news, whole, err := change.Since(ctx, local, earlier, d.set.Merge)
	if err != nil {
		return d, err
	}
	if d.set, err = change.Describe(ctx, local, news, change.Host{GitDirs: []string{local.Dir}}); err != nil {
		return d, err
	}
	d.Files, d.Since, d.Warnings = d.set.Files, look.Commit, slices.Clone(d.Warnings)
	for _, path := range whole {
		d.Warnings = append(d.Warnings, "the whole change to "+visible.Line(path)+" is shown, since "+d.Into+" has renamed the file or changed the same lines")
	}
	return d, nil
}
