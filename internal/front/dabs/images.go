package dabs

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/image"
)

func (a *app) imagesCommand() *cobra.Command {
	cmd := a.command("images [flags]", "List pulled, built and staged images, and warm states", func([]string) error {
		images, err := a.engine.Images.List(a.Ctx)
		if err != nil {
			return err
		}
		images = append(images, a.engine.Images.WarmStates()...)
		return command.ListOr(a.Frame, images, "no images yet", []string{"NAME", "KIND", "ID", "SIZE", "CREATED", "BOXES", "FROM"}, imageRow)
	})
	return a.JSONFlag(cmd, "print an array of images")
}

func imageRow(i image.Listed) []string {
	age := strings.ToLower(units.HumanDuration(time.Since(i.Created))) + " ago"
	origin := term.Tilde(i.Origin)
	if i.Kind == image.Pulled {
		origin = "" // the name says it all
	}
	return []string{i.Name, string(i.Kind), shortID(i.Image), term.Size(i.Size), age, fewOf(i.Boxes), origin}
}

func (a *app) pruneCommand() *cobra.Command {
	var options image.PruneOptions
	cmd := a.command("prune [flags]", "Delete the images and warm states that nothing uses, and build caches", func([]string) error {
		if !options.Dry {
			a.engine.Remover.Repair()
		}
		pruned, err := image.Prune(a.Ctx, a.engine.Dir, a.engine.Images.Progress, options)
		if err != nil {
			return err
		}
		if err := a.engine.Images.PruneWarm(&pruned, options.Dry); err != nil {
			return err
		}
		for _, name := range a.targets().PruneImages(a.Ctx, options.Dry) {
			pruned.Removed = append(pruned.Removed, image.Listed{Image: image.Image{Name: name, Kind: image.Built}})
		}
		if a.JSON {
			return command.WriteJSON(a.Out, pruned)
		}
		a.printPruned(pruned, options.Dry)
		return nil
	})
	cmd.Long = "They are pulled, built or set up again when needed. Staged images always stay."
	cmd.Flags().BoolVar(&options.Dry, "dry", false, "only show what would go, with sizes")
	cmd.Flags().BoolVarP(&options.Force, "force", "f", false, "also remove images in use; their boxes keep the files")
	return a.JSONFlag(cmd, "print what was removed and kept")
}

func (a *app) printPruned(pruned image.Pruned, dry bool) {
	removed, freed := "removed", "freed"
	if dry {
		removed, freed = "would remove", "would free"
	}
	line := func(verb string, i image.Listed, remark string) {
		size := term.Size(i.Size)
		if i.ID == "" && i.Kind != image.Prepared {
			size = "in a container engine"
		}
		name := i.Name
		if i.Kind == image.Warm {
			name = "the warm state of " + i.Name + " in " + term.Tilde(i.Origin)
		}
		a.Printf("%s %s (%s)%s\n", verb, term.Line(name), size, term.Line(remark))
	}
	for _, i := range pruned.Removed {
		remark := ""
		if len(i.Boxes) > 0 {
			remark = ": its files stay until a prune after the removal of " + strings.Join(i.Boxes, ", ")
		}
		line(removed, i, remark)
	}
	for _, i := range pruned.Kept {
		if i.Kind == image.Staged {
			line("kept", i, ": it is staged and cannot be made again; to delete it, remove "+term.Tilde(i.Origin))
		} else {
			line("kept", i, ": in use by "+cmp.Or(strings.Join(i.Boxes, ", "), "another command"))
		}
	}
	if pruned.Freed == 0 && len(pruned.Removed) == 0 {
		a.Printf("nothing to prune\n")
		return
	}
	a.Printf("%s %s\n", freed, term.Size(pruned.Freed))
}

func shortID(i image.Image) string { return i.ID[:min(len(i.ID), 12)] }

// fewOf keeps a cell short. The JSON has all the names.
func fewOf(names []string) string {
	const most = 3
	if len(names) <= most {
		return strings.Join(names, ",")
	}
	return strings.Join(names[:most], ",") + ",+" + strconv.Itoa(len(names)-most)
}
