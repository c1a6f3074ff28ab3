package dabs

import (
	"context"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"paddock/internal/front/term"
	"paddock/internal/image"
)

func (a *app) imagesCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "images [flags]", Short: "List pulled, built and staged images", Args: takes(0, 0),
		RunE: a.withEngine(func(ctx context.Context, _ []string) error {
			images, err := a.engine.Images(ctx)
			switch {
			case err != nil:
				return err
			case asJSON:
				return term.JSONList(a.Out, images)
			case len(images) == 0:
				a.say("no images yet\n")
				return nil
			}
			table := term.NewTable("NAME", "KIND", "ID", "SIZE", "CREATED", "BOXES", "FROM")
			for _, i := range images {
				table.Row(i.Name, string(i.Kind), shortID(i.Image), term.Size(i.Size),
					strings.ToLower(units.HumanDuration(time.Since(i.Created)))+" ago", strings.Join(i.Boxes, ","), originOf(i))
			}
			return table.Print(a.Out)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print an array of images")
	return command
}

// originOf is empty where the name says it all.
func originOf(i image.Listed) string {
	if i.Kind == image.Pulled {
		return ""
	}
	return term.Tilde(i.Origin)
}
