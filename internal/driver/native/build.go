package native

import (
	"context"
	"errors"

	"paddock/internal/driver"
	"paddock/internal/image/build"
	"paddock/internal/net/policy"
)

// A buildRunner runs the commands of a Dockerfile in native boxes.
type buildRunner struct{}

func (buildRunner) MaxLayers() int { return MaxLayers }

func (buildRunner) Run(ctx context.Context, c build.Command, keep func(changes string) error) (int, error) {
	spec := driver.Spec{
		Ref:     driver.Ref{Instance: "build", Dir: c.Dir},
		Image:   driver.Image{Layers: c.Layers, Host: c.HostSystem, Exact: !c.HostSystem},
		Workdir: c.Workdir, Network: policy.New(c.Network),
	}
	for _, mount := range c.Mounts {
		spec.Mounts = append(spec.Mounts, driver.Mount{Source: mount.Source, Target: mount.Target, ReadOnly: mount.ReadOnly})
	}
	box, err := Driver{}.Boot(ctx, spec)
	if err != nil {
		return 0, err
	}
	command := driver.Command{Argv: c.Argv, Env: c.Env, Workdir: c.Workdir, User: c.User}
	status, err := driver.Run(ctx, box, command, driver.Streams{Out: c.Output, Err: c.Output})
	box.Close()
	if err != nil || status != 0 {
		return status, err
	}
	err = keep(Driver{}.ChangesDir(spec.Ref))
	return 0, errors.Join(err, Driver{}.Remove(spec.Ref))
}
