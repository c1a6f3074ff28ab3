package remote

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sys/unix"

	"paddock/internal/driver"
	"paddock/internal/driver/remote/mirror"
	"paddock/internal/image/layer"
	"paddock/internal/net/policy"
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
	case needs.Publish:
		return fmt.Errorf("publish does not work on the server %s: use ports instead", d.Server)
	}
	return d.Site.Check(needs)
}

// Boot implements driver.Driver.
func (d *Driver) Boot(ctx context.Context, spec driver.Spec) (driver.Booted, error) {
	if err := d.Check(ctx, spec.Needs()); err != nil {
		return nil, err
	}
	mounts, err := mountsOf(spec)
	if err == nil {
		err = os.MkdirAll(spec.Dir, state.DirMode)
	}
	if err == nil && !isKnown(spec.Ref) {
		err = state.WriteJSON(recordPath(spec.Ref), record{Version: recordVersion, Mounts: mounts})
	}
	if err != nil {
		return nil, err
	}
	if err := d.boot(ctx, spec, mounts); err != nil {
		if ctx.Err() != nil {
			d.Disconnect(spec.Ref)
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
	sent := &boxSpec{
		Host: spec.Image.Host, Architecture: runtime.GOARCH, Env: retype[mirror.Text](spec.Env), Workdir: spec.Workdir, User: spec.User, Network: spec.Network,
		Limits: spec.Limits, Links: spec.Links, GitConfig: spec.GitConfig, Detachable: spec.Detachable, Persistent: spec.Persistent,
	}
	sent.Network.Proxy = policy.Proxy{} // this machine's, and it may hold a password
	var volumes []Volume
	for i, m := range mounts {
		if m.Source = ""; !m.IsFile {
			volumes = append(volumes, Volume{mountPath(spec.Instance, i), m.Target, m.Tree.ReadOnly})
		}
		sent.Mounts = append(sent.Mounts, m)
	}
	if d.Site.Route(spec.Ref).Mode == ServerMode {
		for _, dir := range spec.Image.Layers {
			sent.Layers = append(sent.Layers, LayerKey(dir))
		}
	}
	if err := d.Site.Provide(ctx, spec, volumes); err != nil {
		return err
	}
	c, err := d.connection(ctx, spec.Ref)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.close)()
	if err := d.Site.Confine(ctx, d, spec); err != nil {
		return err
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
	return state.WriteJSON(recordPath(spec.Ref), record{recordVersion, mounts, true, !spec.Limits.IsZero()})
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
	for i, key := range sent.Layers {
		if err != nil || !slices.Contains(answer.Layers, key) {
			continue
		}
		d.Note(fmt.Sprintf("sending layer %d of %d to %s", i+1, len(sent.Layers), d.Server))
		var c *call
		if c, err = d.begin(ctx, spec.Ref, request{Op: opLayer, Name: mirror.Text(key)}); err == nil {
			_, err = c.finish(func(w io.Writer) error { return PackLayer(ctx, spec.Image.Layers[i], w) })
		}
	}
	return err
}

// PackLayer writes a layer as a compressed archive.
func PackLayer(ctx context.Context, dir string, w io.Writer) error {
	compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err := layer.Pack(ctx, dir, compressed); err != nil {
		return err
	}
	return compressed.Close()
}

// LayerKey changes when a layer does. Those of the image store are only ever
// replaced whole, while a staged root may have been edited.
func LayerKey(dir string) string {
	sum, stored := sha256.New(), len(filepath.Base(filepath.Dir(dir))) == 2*sha256.Size
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat unix.Stat_t
		_ = unix.Lstat(path, &stat)
		if fmt.Fprintln(sum, path, stat.Ino, stat.Size, stat.Ctim.Nano()); stored {
			return fs.SkipAll
		}
		return nil
	})
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func boxPath(instance string) string { return path.Join("boxes", instance) }

func mountPath(instance string, i int) string {
	return path.Join(boxPath(instance), "mounts", strconv.Itoa(i))
}

// mountsOf hides from each mount what others cover. That keeps the host's own
// .git at home, and out of reach of what comes back.
func mountsOf(spec driver.Spec) (mounts []mount, err error) {
	const largestFile = 1 << 20
	for _, given := range spec.Mounts {
		m := mount{Source: mirror.Text(given.Source), Target: path.Clean(given.Target), Tree: mirror.Tree{ReadOnly: given.ReadOnly}}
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

// booted is a box that ends with our connection, until it is detached.
type booted struct {
	box
	letGo sync.Once
}

// Detach implements driver.Booted.
func (b *booted) Detach() error {
	_, err := b.driver.ask(context.Background(), b.ref, request{Op: opDetach})
	if err == nil {
		b.letGo.Do(func() {})
	}
	return err
}

// Close implements driver.Booted.
func (b *booted) Close() {
	b.letGo.Do(func() {
		if isKnown(b.ref) {
			closePorts(b.ref)
			_, _ = b.driver.ask(context.Background(), b.ref, request{Op: opStop})
		}
	})
}
