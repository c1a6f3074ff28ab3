package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"paddock/internal/driver"
	"paddock/internal/driver/remote/mirror"
	"paddock/internal/image/layer"
	"paddock/internal/sys/state"
)

// Check implements driver.Target. It contacts nothing.
func (d *Driver) Check(_ context.Context, needs driver.Needs) error {
	switch {
	case needs.Sockets:
		return fmt.Errorf("sockets cannot reach a box on the server %s: remove them, or run it here", d.Server)
	case needs.HostPorts:
		return fmt.Errorf("host_ports cannot reach a box on the server %s: remove them, or run it here", d.Server)
	case needs.Nested != "":
		return driver.CannotNest(d.Server)
	case needs.Containers:
		return driver.CannotRunServices(d.Server)
	case needs.Publish:
		return fmt.Errorf("publish does not work on the server %s: use ports instead", d.Server)
	}
	return d.Transport.Check(needs)
}

func (d *Driver) Boot(ctx context.Context, spec driver.Spec) (driver.Booted, error) {
	if err := d.Check(ctx, spec.Needs()); err != nil {
		return nil, err
	}
	mounts, err := mountsOf(spec)
	if err == nil && !isKnown(spec.Ref) {
		err = state.WriteJSON(recordPath(spec.Ref), record{Mounts: mounts})
	}
	if err != nil {
		return nil, err
	}
	if err := d.boot(ctx, spec, mounts); err != nil {
		if ctx.Err() != nil {
			d.disconnect(spec.Ref)
			return nil, ctx.Err()
		}
		return nil, err
	}
	b := &booted{box: box{d, spec.Ref}}
	for _, port := range spec.Ports {
		if err := b.carry(port); err != nil {
			b.Close()
			return nil, err
		}
	}
	return b, nil
}

func (d *Driver) boot(ctx context.Context, spec driver.Spec, mounts []mount) error {
	sent := specToSend(spec, mounts)
	var volumes []driver.Mount
	for i, m := range mounts {
		if !m.IsFile {
			volumes = append(volumes, driver.Mount{Source: mountPath(spec.Instance, i), Target: m.Target, ReadOnly: m.Tree.ReadOnly})
		}
	}
	provisioner, provisions := d.Transport.(Provisioner)
	if provisions {
		sent.Layers = nil // the cluster gets the image
		if err := provisioner.Provision(ctx, spec, volumes); err != nil {
			return err
		}
	}
	c, err := d.connection(ctx, spec.Ref)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.close)()
	if provisions {
		if err := provisioner.Confine(ctx, d, spec); err != nil {
			return err
		}
	}
	if err := d.prepare(ctx, spec, sent); err != nil {
		return d.refusal(err)
	}
	if err := d.exchange(ctx, spec.Ref, mounts, true); err != nil {
		return err
	}
	if _, err := d.ask(ctx, spec.Ref, request{Op: opBoot, Spec: sent}); err != nil {
		return d.refusal(err)
	}
	return state.WriteJSON(recordPath(spec.Ref), record{Mounts: mounts, Booted: true, Limited: !spec.Limits.IsZero()})
}

func (d *Driver) refusal(err error) error {
	if errors.As(err, new(*driver.UnreachableError)) {
		return err
	}
	return fmt.Errorf("on the server %s: %w", d.Server, err)
}

// prepare makes the box's folders, and sends the layers that the far end lacks.
func (d *Driver) prepare(ctx context.Context, spec driver.Spec, sent *boxSpec) error {
	if len(sent.Layers) > 0 {
		// The boxes of one --count would each send the same.
		d.sendingLayers.Lock()
		defer d.sendingLayers.Unlock()
	}
	answer, err := d.ask(ctx, spec.Ref, request{Op: opPrepare, Spec: sent})
	if err != nil {
		return err
	}
	for i, key := range sent.Layers {
		if !slices.Contains(answer.Layers, key) {
			continue
		}
		d.Note(fmt.Sprintf("sending layer %d of %d to %s", i+1, len(sent.Layers), d.Server))
		pack := func(w io.Writer) error { return PackLayer(ctx, spec.Image.Layers[i], w) }
		if _, err := d.transfer(ctx, spec.Ref, request{Op: opLayer, Name: mirror.Text(key)}, pack, nil); err != nil {
			return err
		}
	}
	return nil
}

// PackLayer writes a layer as a compressed archive.
func PackLayer(ctx context.Context, dir string, w io.Writer) error {
	compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err := layer.Pack(ctx, dir, compressed); err != nil {
		return err
	}
	return compressed.Close()
}

func boxPath(instance string) string { return path.Join("boxes", instance) }

func mountPath(instance string, i int) string {
	return path.Join(boxPath(instance), "mounts", strconv.Itoa(i))
}

// mountsOf hides from each mount what other mounts cover. A local box cannot see
// those files either, so they are neither sent nor overwritten by what comes back.
func mountsOf(spec driver.Spec) (mounts []mount, err error) {
	const largestFile = 1 << 20
	for _, given := range spec.Mounts {
		m := mount{Source: mirror.Text(given.Source), Target: path.Clean(given.Target), Tree: mirror.Tree{ReadOnly: given.ReadOnly}, Internal: given.Internal}
		info, err := os.Lstat(given.Source)
		switch {
		case err != nil:
			return nil, err
		case info.IsDir():
		case !given.ReadOnly || !info.Mode().IsRegular() || info.Size() > largestFile:
			return nil, fmt.Errorf("%s cannot be sent to a server: copy the folder that holds it", given.Source)
		default:
			m.IsFile = true
			if m.FileData, err = os.ReadFile(given.Source); err != nil {
				return nil, err
			}
		}
		for _, other := range spec.Mounts {
			if below, covers := strings.CutPrefix(path.Clean(other.Target), m.Target+"/"); covers {
				m.Tree.Hidden = append(m.Tree.Hidden, mirror.Text(below))
			}
		}
		mounts = append(mounts, m)
	}
	return mounts, nil
}
