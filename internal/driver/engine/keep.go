package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"paddock/internal/driver"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
)

// mostCommits bounds the images that lie on each other, since an engine stacks only about 125 layers.
const mostCommits = 40

// A keptImage is a container that was committed. The folder for Image.Warm holds only this record.
type keptImage struct {
	Version state.Version `json:"version"`
	Program string        `json:"program"`
	Tag     string        `json:"tag"`
	Commits int           `json:"commits"` // how many lie on the box's first image
}

func keptPath(dir string) string { return filepath.Join(dir, "engine-image.json") }

// keptBelow returns the image that a box starts from in place of its own, or the zero value.
func keptBelow(spec driver.Spec) (keptImage, error) {
	if len(spec.Image.Warm) == 0 {
		return keptImage{}, nil
	}
	kept, err := state.ReadJSON[keptImage](keptPath(spec.Image.Warm[len(spec.Image.Warm)-1]))
	if spec.KeepsChanges && kept.Commits >= mostCommits {
		return keptImage{}, nil // this setup starts afresh
	}
	return kept, err
}

// KeepChanges implements driver.Keeper, by committing the box's container as an image.
func (d Driver) KeepChanges(ctx context.Context, spec driver.Spec, dir string) error {
	r, found, err := readRecord(spec.Ref)
	if err != nil || !found {
		return cmp.Or(err, driver.ErrGone)
	}
	below, err := keptBelow(spec)
	if err != nil {
		return err
	}
	kept := keptImage{Program: d.program, Tag: tagFor(rand.Text()), Commits: below.Commits + 1}
	// The record comes first, so that ForgetChanges finds the image of a command that was killed.
	if err := state.WriteJSON(keptPath(dir), kept); err != nil {
		return err
	}
	if _, err := d.ask(ctx, time.Hour, "commit", "--change", "LABEL "+imageLabel+"=1", r.Name, kept.Tag); err != nil {
		return fmt.Errorf("keep what the setup wrote: %w", err)
	}
	return nil
}

// HasChanges implements driver.Keeper. The user may have pruned the engine's images.
func (d Driver) HasChanges(ctx context.Context, dir string) (bool, error) {
	kept, err := state.ReadJSON[keptImage](keptPath(dir))
	if err != nil {
		return false, nil
	}
	if _, err = d.inspect(ctx, kept.Tag); !errors.As(err, new(failure)) {
		return err == nil, err
	}
	// A missing image and a missing engine fail alike.
	_, err = d.probe(ctx, cgroup.Limits{})
	return false, err
}

// ForgetChanges deletes the image that a folder stands for, if it does. An engine
// that is down or still uses the image keeps it, until a prune.
func ForgetChanges(dir string) {
	kept, err := state.ReadJSON[keptImage](keptPath(dir))
	if err == nil && (kept.Program == Docker || kept.Program == Podman) {
		_, _ = New(kept.Program, kept.Program, "").ask(context.Background(), removalTimeout, "image", "rm", "--", kept.Tag)
	}
}
