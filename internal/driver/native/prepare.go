//go:build linux

package native

import (
	"context"
	"os"
	"path/filepath"

	"paddock/internal/driver"
	"paddock/internal/guest/rootfs"
	"paddock/internal/net/secret"
	"paddock/internal/sys/state"
)

// A preparation is the part of a boot that needs no init.
type preparation struct {
	plan      plan
	authority secret.Authority // zero for a box without secrets
}

// prepare also makes the box's folders. The caller must close the plan's archive, even after an error.
func prepare(ctx context.Context, spec driver.Spec, accounts boxUser) (p preparation, err error) {
	p.plan, err = planFor(ctx, spec, accounts)
	if err != nil {
		return p, err
	}
	p.authority, err = authorityFor(spec)
	if err != nil {
		return p, err
	}
	spec.Network.Authority = p.authority
	if err := p.plan.addAuthorities(spec); err != nil {
		return p, err
	}
	if err := os.MkdirAll(spec.Dir, state.DirMode); err != nil {
		return p, err
	}
	if err := os.MkdirAll(ChangesDir(spec.Ref), 0o755); err != nil {
		return p, err
	}
	return p, os.MkdirAll(filepath.Join(spec.Dir, rootfs.WorkName), state.DirMode)
}

func authorityFor(spec driver.Spec) (secret.Authority, error) {
	if len(spec.Network.Secrets) == 0 {
		return secret.Authority{}, nil
	}
	return secret.NewAuthority()
}
