package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/driver"
	"paddock/internal/driver/remote/mirror"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// What a box wrote stays on its server, among the layers that were sent there, and
// goes as they do once no box has needed it for a week. The folder for Image.Warm
// holds only its key.
func keyPath(dir string) string { return filepath.Join(dir, "server-layer") }

// keptKey is empty for a folder that has none, and no server has such a layer.
func keptKey(dir string) string { return strings.TrimSpace(filetree.ReadText(keyPath(dir))) }

// CanKeep implements driver.Keeper.
func (d *Driver) CanKeep() bool { return d.Transport.Check(driver.Needs{Warm: true}) == nil }

// KeepChanges implements driver.Keeper.
func (d *Driver) KeepChanges(ctx context.Context, spec driver.Spec, dir string) error {
	key := "warm-" + strings.ToLower(rand.Text())
	if _, err := d.ask(ctx, spec.Ref, request{Op: opKeep, Name: mirror.Text(key), Spec: specToSend(spec, nil)}); err != nil {
		return d.refusal(err)
	}
	return state.WriteFile(keyPath(dir), []byte(key+"\n"))
}

// HasChanges implements driver.Keeper.
func (d *Driver) HasChanges(ctx context.Context, dir string) (bool, error) {
	// The question is about no box, but each request names one.
	answer, err := d.ask(ctx, driver.Ref{Instance: "warm"}, request{Op: opHas, Name: mirror.Text(keptKey(dir))})
	return answer.Alive, err
}

// hasLayer also marks the layer as needed: its time says when a box last did.
func (a *Agent) hasLayer(key string) bool {
	now := time.Now()
	return isName(key) && os.Chtimes(a.layerPath(key), now, now) == nil
}

func (a *Agent) keep(ctx context.Context, instance, key string, sent *boxSpec) error {
	keeper, keeps := a.Driver.(driver.Keeper)
	if !keeps {
		return errors.New("this machine cannot keep what a setup wrote")
	}
	return a.addLayer(key, func(root string) error {
		return keeper.KeepChanges(ctx, a.specOf(instance, sent), root)
	})
}
