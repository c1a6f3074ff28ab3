package origin

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"paddock/internal/sys/version"
)

// Publish makes sure that a registry has a tag, and returns its reference by
// digest. The image is made only if the tag is missing.
func Publish(ctx context.Context, tag string, image func() (v1.Image, error)) (string, error) {
	ref, guard, err := guardedTransport(tag)
	if err != nil {
		return "", err
	}
	defer guard.inner.CloseIdleConnections()
	options := []remote.Option{
		remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain),
		remote.WithTransport(guard), remote.WithUserAgent("paddock/" + version.Number),
	}
	found, err := remote.Head(ref, options...)
	if err != nil {
		var made v1.Image
		if made, err = image(); err != nil {
			return "", err
		} else if err = remote.Write(ref, made, options...); err == nil {
			found, err = remote.Head(ref, options...)
		}
	}
	if err != nil {
		return "", fmt.Errorf("push to %s: %w", ref.Context(), err)
	}
	return ref.Context().Digest(found.Digest.String()).Name(), nil
}
