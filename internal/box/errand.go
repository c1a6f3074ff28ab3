package box

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/driver/engine"
	"paddock/internal/driver/native"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/cgroup"
)

// An Errand is a command of Paddock's own on files that a box may be writing.
// It runs in a passing box with no network, so nothing planted in those files
// reaches the host.
type Errand struct {
	Mounts []driver.Mount
	User   string
	Argv   []string
	Env    []string
	In     io.Reader
	Out    io.Writer
	Limits cgroup.Limits
}

// RunErrand boots the passing box on the node's own driver, as a weaker boundary
// would undo the user's choice. Its files lie in the node's tmp space.
func (e *Engine) RunErrand(ctx context.Context, n node.Node, errand Errand) error {
	d, err := e.driverFor(n.Target)
	if err != nil {
		return err
	}
	image, err := errandImage(n)
	if err != nil {
		return err
	}
	instance := node.NewInstance("errand")
	ref := driver.Ref{Instance: instance, Dir: filepath.Join(n.Path(node.Tmp), instance)}
	// Mkdir, so that a node which has just gone does not come back.
	if err := os.Mkdir(n.Path(node.Tmp), 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	defer func() { _ = d.Remove(ref) }()
	machine, err := d.Boot(ctx, driver.Spec{
		Ref: ref, Image: image, Mounts: errand.Mounts, User: errand.User, Env: errand.Env, Limits: errand.Limits,
	})
	if err != nil {
		return err
	}
	defer machine.Close()
	said := &capped.Head{Limit: 4 << 10}
	status, err := machine.Run(ctx, driver.Command{Argv: errand.Argv}, driver.Streams{In: errand.In, Out: errand.Out, Err: said})
	if err = errors.Join(err, ctx.Err()); err == nil && status != 0 {
		err = fmt.Errorf("status %d: %s", status, bytes.TrimSpace(said.Data))
	}
	return err
}

// errandImage is this machine's own system or, where an engine cannot boot that,
// the image of the node's container.
func errandImage(n node.Node) (driver.Image, error) {
	if n.Target == "" {
		return driver.Image{Host: true}, nil
	}
	image, found := engine.ImageOf(refOf(n))
	if !found {
		return image, fmt.Errorf("%s has no container on %s whose image could look at its files: start it first", n.ID, n.Target)
	}
	return image, nil
}

// ChangesOf returns the folder with what a persistent box has written over its
// image. Only a native box has one.
func ChangesOf(n node.Node) (dir string, readable bool) {
	return native.ChangesDir(refOf(n)), n.Target == ""
}
