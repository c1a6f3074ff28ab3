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
	"strings"
	"time"

	"paddock/internal/driver"
	"paddock/internal/image/layer"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// The entries of an agent's folder, beside the boxes.
const (
	filesName  = "files"
	layersName = "layers"
	// ProgramsName holds the copies of dabs that clients have sent.
	ProgramsName   = "bin"
	prunedName     = "tidied"
	usedLayersName = "layers.json" // in a box's folder
)

func (a *Agent) layerPath(key string) string { return filepath.Join(a.Dir, layersName, key) }

// prepare makes a box's folders, and lists the layers that are missing.
func (a *Agent) prepare(ctx context.Context, instance string, spec *boxSpec) (missing []string, err error) {
	if len(spec.Layers) > 0 && spec.Architecture != runtime.GOARCH {
		return nil, fmt.Errorf("the image is for %s, and this machine is %s: use image: shell", spec.Architecture, runtime.GOARCH)
	}
	// A refusal now saves sending the layers and the files.
	if target, can := a.Driver.(driver.Target); can {
		if err := target.Check(ctx, driver.Needs{Limits: spec.Limits}); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(a.path(instance, "mounts"), state.DirMode); err != nil {
		return nil, err
	}
	if err := state.WriteJSONUnsynced(a.path(instance, usedLayersName), slices.Concat(spec.Layers, spec.Warm)); err != nil {
		return nil, err
	}
	for i, m := range spec.Mounts {
		if path := filepath.Join(a.Dir, mountPath(instance, i)); m.IsFile {
			err = os.WriteFile(path, m.FileData, 0o644)
		} else {
			err = os.MkdirAll(path, 0o755)
		}
		if err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(spec.Warm, func(key string) bool { return !a.hasLayer(key) }) {
		return nil, errors.New("what the setup wrote has just been deleted: run the command again")
	}
	for _, key := range spec.Layers {
		if !a.hasLayer(key) {
			missing = append(missing, key)
		}
	}
	return missing, nil
}

func (a *Agent) receiveLayer(ctx context.Context, key string, archive io.Reader) error {
	return a.addLayer(key, func(root string) error {
		r, w, err := os.Pipe()
		if err != nil {
			return err
		}
		defer r.Close()
		go func() {
			_, _ = io.Copy(w, archive)
			_ = w.Close()
		}()
		_, err = layer.Unpack().Run(ctx, root, r)
		return err
	})
}

// addLayer stores the folder that create makes, whole or not at all.
func (a *Agent) addLayer(key string, create func(root string) error) error {
	if !isName(key) {
		return fmt.Errorf("%q cannot name a layer", key)
	}
	partial := a.layerPath(fmt.Sprintf("partial-%x", rand.Uint64()))
	if err := os.MkdirAll(partial, state.DirMode); err != nil {
		return err
	}
	defer filetree.Remove(partial) //nolint:errcheck // prune takes what is left
	if err := create(filepath.Join(partial, "root")); err != nil {
		return err
	}
	if err := filetree.Flush(partial); err != nil {
		return err
	}
	// Another client may have been quicker.
	if err := os.Rename(partial, a.layerPath(key)); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

func (a *Agent) boot(ctx context.Context, instance string, sent *boxSpec) error {
	if err := a.makeMountPoints(instance, sent.Mounts); err != nil {
		return err
	}
	box, err := a.Driver.Boot(ctx, a.specOf(instance, sent))
	if err != nil {
		return err
	}
	a.attached.Store(instance, box)
	return nil
}

// makeMountPoints adds to each read-only tree the folders that other mounts cover.
// Those do not travel, and the box could not make them there.
func (a *Agent) makeMountPoints(instance string, mounts []mount) error {
	for i, outer := range mounts {
		for _, inner := range mounts {
			below, isInside := strings.CutPrefix(inner.Target, outer.Target+"/")
			if !isInside || !outer.Tree.ReadOnly || inner.IsFile {
				continue
			}
			root, err := os.OpenRoot(filepath.Join(a.Dir, mountPath(instance, i)))
			if err != nil {
				return err
			}
			if err := errors.Join(root.MkdirAll(below, 0o755), root.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Agent) detach(instance string) error {
	box, isAttached := a.attached.LoadAndDelete(instance)
	if !isAttached {
		return driver.ErrGone
	}
	defer box.(driver.Booted).Close()
	return box.(driver.Booted).Detach()
}

func (a *Agent) stop(instance string) error {
	if box, isAttached := a.attached.LoadAndDelete(instance); isAttached {
		box.(driver.Booted).Close()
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
	defer a.prune()
	return filetree.Remove(a.path(instance, ""))
}

// prune deletes, once a day, what no box has needed for a week.
func (a *Agent) prune() {
	const day = 24 * time.Hour
	mark := filepath.Join(a.Dir, prunedName)
	if info, err := os.Stat(mark); err == nil && time.Since(info.ModTime()) < day {
		return
	}
	if err := os.WriteFile(mark, []byte("\n"), state.FileMode); err != nil {
		return
	}
	self, _ := os.Executable()
	inUse := []string{filepath.Base(self)}
	boxes, _ := os.ReadDir(filepath.Join(a.Dir, boxPath("")))
	for _, box := range boxes {
		layers, err := state.ReadJSON[[]string](a.path(box.Name(), usedLayersName))
		if err != nil {
			return
		}
		inUse = append(inUse, layers...)
	}
	for _, name := range []string{filesName, layersName, ProgramsName} {
		entries, _ := os.ReadDir(filepath.Join(a.Dir, name))
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 7*day && !slices.Contains(inUse, entry.Name()) {
				// Renamed first, so that half a layer is never taken for a whole one.
				doomed := filepath.Join(a.Dir, name, fmt.Sprintf("partial-%x", rand.Uint64()))
				if os.Rename(filepath.Join(a.Dir, name, entry.Name()), doomed) == nil {
					_ = filetree.Remove(doomed)
				}
			}
		}
	}
}
