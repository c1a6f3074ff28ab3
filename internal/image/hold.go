package image

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/state"
)

const holdFile = "image.json"

// A hold says which layers a box uses.
type hold struct {
	Version state.Version `json:"version"`
	Box     string        `json:"box"`
	Layers  []string      `json:"layers"`
}

// Hold keeps layers from being pruned for as long as the folder nodes/box/sub
// exists. The store learns only where to look, so nothing needs releasing.
func (s *Store) Hold(nodes, box, sub string, layers []string) error {
	if err := s.HoldIn(nodes, sub); err != nil {
		return err
	}
	folder := filepath.Join(nodes, box, sub)
	if err := os.MkdirAll(folder, state.DirMode); err != nil {
		return err
	}
	return state.WriteJSONUnsynced(filepath.Join(folder, holdFile), hold{state.CurrentVersion, box, layers})
}

// HoldIn tells the store to look for holds in nodes/*/sub, where they may also
// be moved later.
func (s *Store) HoldIn(nodes, sub string) error {
	pattern := nodes + "/*/" + sub
	link := s.path(holdsDir, Key(pattern))
	if _, err := os.Readlink(link); err == nil {
		return nil
	}
	_ = os.MkdirAll(s.path(holdsDir), state.DirMode)
	if err := os.Symlink(pattern, link); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// layerUsers lists the boxes that use each layer.
type layerUsers map[string][]string

// layerUsers also fails for a hold that it cannot read: any layer may be in it.
func (s *Store) layerUsers() (layerUsers, error) {
	found := layerUsers{}
	var failures error
	for _, name := range s.list(holdsDir) {
		pattern, _ := os.Readlink(s.path(holdsDir, name))
		split := strings.LastIndex(pattern, "/*/")
		if split < 0 {
			continue
		}
		nodes, sub := pattern[:split], pattern[split+len("/*/"):]
		boxes, err := os.ReadDir(nodes)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
		for _, box := range boxes {
			record, err := state.ReadJSON[hold](filepath.Join(nodes, box.Name(), sub, holdFile))
			if err != nil && box.IsDir() && !errors.Is(err, fs.ErrNotExist) {
				failures = errors.Join(failures, fmt.Errorf("cannot tell which image the box %s uses, so remove it first: %w", box.Name(), err))
			}
			for _, id := range record.Layers {
				found[id] = append(found[id], record.Box)
			}
		}
	}
	return found, failures
}

// of returns the boxes that use all of an image's layers.
func (u layerUsers) of(image Image) []string {
	boxes := []string{}
	for i, id := range image.Layers {
		if i == 0 {
			boxes = append(boxes, u[id]...)
		}
		boxes = slices.DeleteFunc(boxes, func(box string) bool { return !slices.Contains(u[id], box) })
	}
	slices.Sort(boxes)
	return slices.Compact(boxes)
}
