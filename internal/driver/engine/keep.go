package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"path/filepath"
	"time"

	"paddock/internal/driver"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
)

// A keptImage is a container that was committed. The folder for Image.Warm holds only this record.
type keptImage struct {
	Version state.Version `json:"version"`
	Program string        `json:"program"`
	Tag     string        `json:"tag"`
}

func keptPath(dir string) string { return filepath.Join(dir, "engine-image.json") }

// keptBelow returns the image that a box starts from in place of its own, or the zero value.
func keptBelow(spec driver.Spec) (keptImage, error) {
	if len(spec.Image.Warm) == 0 {
		return keptImage{}, nil
	}
	return state.ReadJSON[keptImage](keptPath(spec.Image.Warm[len(spec.Image.Warm)-1]))
}

// CanKeep implements driver.Keeper. Apple's container has no commit.
func (d Driver) CanKeep() bool { return d.program != Apple }

// KeepChanges implements driver.Keeper, by committing the box's container as an image.
func (d Driver) KeepChanges(ctx context.Context, spec driver.Spec, dir string) error {
	r, found, err := readRecord(spec.Ref)
	if err != nil || !found {
		return cmp.Or(err, driver.ErrGone)
	}
	kept := keptImage{Program: d.program, Tag: tagFor(rand.Text())}
	// The record comes first, so that ForgetChanges finds the image of a command that was killed.
	if err := state.WriteJSON(keptPath(dir), kept); err != nil {
		return err
	}
	_, err = d.ask(ctx, time.Hour, "commit", "--change", "LABEL "+imageLabel+"=1", r.Name, kept.Tag)
	return err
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
