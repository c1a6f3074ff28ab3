package box

import (
	"slices"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/box/warm"
	"paddock/internal/image"
	"paddock/internal/place/gitrepo"
	"paddock/internal/place/nexttree"
)

// WarmStates lists them in the form of images. Each is named after its recipe, and comes from its project.
func (i *Images) WarmStates() []image.Listed { return asImages(i.warm.List()) }

// PruneWarm removes the prepared trees and the states that nothing uses, and adds them to what a prune has done.
func (i *Images) PruneWarm(pruned *image.Pruned, dry bool) error {
	trees := gitrepo.Store{Dir: i.dir}
	if size := nexttree.Size(trees); size > 0 {
		pruned.Removed = append(pruned.Removed, image.Listed{
			Image: image.Image{Name: "the files of next worktrees", Kind: image.Prepared, Layers: []string{}}, Size: size, Boxes: []string{},
		})
		pruned.Freed += size
	}
	if !dry {
		if err := nexttree.Clear(trees); err != nil {
			return err
		}
	}
	removed, kept, err := i.warm.Prune(dry)
	pruned.Removed = append(pruned.Removed, asImages(removed)...)
	pruned.Kept = append(pruned.Kept, asImages(kept)...)
	for _, state := range removed {
		pruned.Freed += state.Size
	}
	return err
}

func asImages(states []warm.Listed) []image.Listed {
	images := make([]image.Listed, len(states))
	for n, state := range states {
		users := []string{}
		for _, holder := range state.Holders {
			// A task's box goes by the task's name.
			users = append(users, strings.TrimSuffix(holder, node.TaskBoxID("")))
		}
		slices.Sort(users)
		images[n] = image.Listed{Image: WarmImage(state.Record), Size: state.Size, Boxes: slices.Compact(users)}
	}
	return images
}

// WarmImage describes a warm state in the form of an image.
func WarmImage(state warm.Record) image.Image {
	return image.Image{ID: state.ID, Name: state.Recipe, Kind: image.Warm, Origin: state.Project, Created: state.Created, Layers: []string{}}
}
