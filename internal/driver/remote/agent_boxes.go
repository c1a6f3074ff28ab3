package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"paddock/internal/driver"
	"paddock/internal/image/layer"
	"paddock/internal/net/policy"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// The entries of an agent's folder, beside the boxes.
const (
	filesName  = "files"
	layersName = "layers"
	// ProgramsName holds the copies of dabs that clients have sent.
	ProgramsName = "bin"
	tidiedName   = "tidied"
	heldName     = "layers.json" // in a box's folder
)

func (a *Agent) layerPath(key string) string { return filepath.Join(a.Dir, layersName, key) }

// prepare makes a box's folders, and lists the layers that are missing.
func (a *Agent) prepare(instance string, spec *boxSpec) (missing []string, err error) {
	if len(spec.Layers) > 0 && spec.Architecture != runtime.GOARCH {
		return nil, fmt.Errorf("the image is for %s, and this machine is %s: use image: shell", spec.Architecture, runtime.GOARCH)
	}
	if a.CheckLimits != nil {
		if err := a.CheckLimits(spec.Limits); err != nil {
			return nil, err
		}
	}
	err = errors.Join(os.MkdirAll(a.path(instance, "mounts"), state.DirMode), state.WriteJSONUnsynced(a.path(instance, heldName), spec.Layers))
	for i, m := range spec.Mounts {
		if path := filepath.Join(a.Dir, mountPath(instance, i)); m.IsFile {
			err = errors.Join(err, os.WriteFile(path, m.FileData, 0o644))
		} else {
			err = errors.Join(err, os.MkdirAll(path, 0o755))
		}
	}
	now := time.Now()
	for _, key := range spec.Layers {
		if os.Chtimes(a.layerPath(key), now, now) != nil {
			missing = append(missing, key)
		}
	}
	return missing, err
}

func (a *Agent) receiveLayer(ctx context.Context, key string, archive io.Reader) error {
	if !isName(key) {
		return fmt.Errorf("%q cannot name a layer", key)
	}
	partial := a.layerPath(fmt.Sprintf("partial-%x", rand.Uint64()))
	if err := os.MkdirAll(partial, state.DirMode); err != nil {
		return err
	}
	defer filetree.Remove(partial) //nolint:errcheck // tidy takes what is left
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer r.Close()
	go func() {
		_, _ = io.Copy(w, archive)
		_ = w.Close()
	}()
	if _, err := layer.Unpack().Run(ctx, filepath.Join(partial, "root"), r); err != nil {
		return err
	}
	if err := filetree.Walk(partial, (*filetree.Dir).Sync); err != nil {
		return err
	}
	// Another client may have been quicker.
	if err := os.Rename(partial, a.layerPath(key)); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

func (a *Agent) boot(ctx context.Context, instance string, sent *boxSpec) error {
	spec := driver.Spec{
		Ref: a.ref(instance), Image: driver.Image{Host: sent.Host}, Env: retype[string](sent.Env), Workdir: sent.Workdir, User: sent.User,
		Network: policy.New(sent.Network.Mode), Limits: sent.Limits, Links: sent.Links, GitConfig: sent.GitConfig,
		Detachable: sent.Detachable, Persistent: sent.Persistent,
		// Their files travel back to the user's folders, except a workspace's.
		UsersFolders: !sent.Persistent,
	}
	spec.AuthorityCache = filepath.Join(a.Dir, driver.AuthorityCacheName)
	spec.Image.HostCache = filepath.Join(a.Dir, driver.HostCacheName)
	spec.Network.Patterns, spec.Network.Secrets = sent.Network.Patterns, sent.Network.Secrets
	for _, key := range sent.Layers {
		spec.Image.Layers = append(spec.Image.Layers, filepath.Join(a.layerPath(key), "root"))
	}
	for i, m := range sent.Mounts {
		spec.Mounts = append(spec.Mounts, driver.Mount{Source: filepath.Join(a.Dir, mountPath(instance, i)), Target: m.Target, ReadOnly: m.Tree.ReadOnly})
	}
	box, err := a.Driver.Boot(ctx, spec)
	if err != nil {
		return err
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.attached[instance] = box
	return nil
}

// take returns a box that this connection booted, once.
func (a *Agent) take(instance string) driver.Booted {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	defer delete(a.attached, instance)
	return a.attached[instance]
}

func (a *Agent) stop(instance string) error {
	if box := a.take(instance); box != nil {
		box.Close()
	}
	return a.Driver.Stop(a.ref(instance))
}

func (a *Agent) remove(instance string) error {
	if err := a.stop(instance); err != nil {
		return err
	}
	if err := a.Driver.Remove(a.ref(instance)); err != nil {
		return err
	}
	defer a.tidy()
	return filetree.Remove(a.path(instance, ""))
}

// tidy deletes, once a day, what no box has needed for a week.
func (a *Agent) tidy() {
	const day = 24 * time.Hour
	mark := filepath.Join(a.Dir, tidiedName)
	if info, err := os.Stat(mark); (err == nil && time.Since(info.ModTime()) < day) || os.WriteFile(mark, []byte("\n"), state.FileMode) != nil {
		return
	}
	self, _ := os.Executable()
	held := []string{filepath.Base(self)}
	boxes, _ := os.ReadDir(filepath.Join(a.Dir, boxPath("")))
	for _, box := range boxes {
		layers, err := state.ReadJSON[[]string](a.path(box.Name(), heldName))
		if err != nil {
			return
		}
		held = append(held, layers...)
	}
	for _, name := range []string{filesName, layersName, ProgramsName} {
		entries, _ := os.ReadDir(filepath.Join(a.Dir, name))
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 7*day && !slices.Contains(held, entry.Name()) {
				// Renamed first, so that half a layer is never taken for a whole one.
				doomed := filepath.Join(a.Dir, name, fmt.Sprintf("partial-%x", rand.Uint64()))
				if os.Rename(filepath.Join(a.Dir, name, entry.Name()), doomed) == nil {
					_ = filetree.Remove(doomed)
				}
			}
		}
	}
}
