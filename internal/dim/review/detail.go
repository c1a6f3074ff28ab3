package review

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"paddock/internal/change"
)

// A Detail is a review with all that a person needs to judge it.
type Detail struct {
	Review
	// On is the commit of Into that the change is shown with.
	On string `json:"on"`
	// Since is the commit that Files are compared with, after SinceLastLook.
	Since       string          `json:"since,omitempty"`
	Checks      []Check         `json:"checks"`
	Commits     []change.Commit `json:"commits"` // the newest of them
	CommitCount int             `json:"commitCount"`
	Files       []change.File   `json:"files"`
	HistoryOnly []string        `json:"historyOnly"`
	Warnings    []string        `json:"warnings"`

	set *change.Set
}

// Set is the change that d shows.
func (d Detail) Set() *change.Set { return d.set }

// Mergeable reports whether every check has passed.
func (d Detail) Mergeable() bool {
	return d.State.Active() && !slices.ContainsFunc(d.Checks, func(c Check) bool { return c.Status != Passed })
}

// NeedsApproval reports whether no approval covers the change as it is now.
func (d Detail) NeedsApproval() bool {
	return slices.ContainsFunc(d.Checks, func(c Check) bool { return c.Name == approvalName && c.Status != Passed })
}

func (s *Service) Show(ctx context.Context, id ID) (Detail, error) {
	var now tips
	var fromCI []Check
	r, err := s.with(ctx, id, func(_ *projectReviews, r *Review, t tips) error {
		now = t
		if r.State.Active() {
			fromCI = s.ci.Checks(ctx, *r, now.target)
		}
		return nil
	})
	if err != nil {
		return Detail{}, err
	}
	local := s.host.Local(r.Repo())
	m, conditions, err := tryMerge(ctx, local, r, now)
	if err != nil {
		return Detail{}, err
	}
	host := change.Host{GitDirs: []string{local.Dir}}
	if now.target != "" {
		// A bare repository has no setting for signing, so the target's last commit decides.
		if host.Signs, err = change.AreSigned(ctx, local, now.target); err != nil {
			return Detail{}, err
		}
	}
	set, err := change.Describe(ctx, local, m, host)
	if err != nil {
		return Detail{}, err
	}
	return Detail{
		Review: r, On: now.target, Checks: append(conditions, fromCI...), Files: set.Files, Warnings: set.Warnings(!r.State.Active()),
		Commits: set.Commits, CommitCount: set.CommitCount, HistoryOnly: set.HistoryOnly, set: set,
	}, nil
}

// Displayed notes that the host has been shown d, so that an action which
// names no commit means this one.
func (s *Service) Displayed(ctx context.Context, d Detail) error {
	if (d.Displayed == d.Head && d.DisplayedOn == d.On) || !d.State.Active() {
		return nil
	}
	_, err := s.with(ctx, d.ID, func(p *projectReviews, r *Review, _ tips) error {
		r.Displayed, r.DisplayedOn = d.Head, d.On
		return p.save(r)
	})
	return err
}

// Patch returns the diff of the given files, by default all. One that is
// longer than limit bytes is cut there, and whole is false.
func (d Detail) Patch(ctx context.Context, limit int, paths ...string) (patch []byte, whole bool, err error) {
	text := limitedBuffer{limit: limit}
	err = d.set.WritePatch(ctx, &text, paths...)
	if text.full {
		return text.data.Bytes(), false, nil
	}
	return text.data.Bytes(), true, err
}

// A limitedBuffer fails once it is full, which ends the git that writes to it.
type limitedBuffer struct {
	data  bytes.Buffer
	limit int
	full  bool
}

func (b *limitedBuffer) Write(more []byte) (int, error) {
	room := b.limit - b.data.Len()
	if len(more) > room {
		b.full = true
		b.data.Write(more[:room])
		return room, errors.New("the diff is too long")
	}
	return b.data.Write(more)
}
