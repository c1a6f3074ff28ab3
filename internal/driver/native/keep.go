package native

import (
	"context"
	"os"
	"slices"

	"paddock/internal/driver"
	"paddock/internal/image/layer"
	"paddock/internal/sys/userns"
)

// KeepChanges implements driver.Keeper.
func (d Driver) KeepChanges(ctx context.Context, spec driver.Spec, dir string) error {
	if err := userns.Rename(d.ChangesDir(spec.Ref), dir); err != nil {
		return err
	}
	if err := layer.ResetRoot(ctx, dir); err != nil {
		return err
	}
	for _, lower := range slices.Backward(spec.Image.Warm) {
		if err := layer.Underlay(ctx, dir, lower); err != nil {
			return err
		}
	}
	return os.Chmod(dir, 0o755)
}
