package dabs

import (
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"paddock/internal/front/command"
	"paddock/internal/front/term"
	"paddock/internal/image"
)

func (a *app) imagesCommand() *cobra.Command {
	cmd := a.command("images [flags]", "List pulled, built and staged images", func([]string) error {
		images, err := a.engine.Images.List(a.Ctx)
		if err != nil {
			return err
		}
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
	return []string{i.Name, string(i.Kind), shortID(i.Image), term.Size(i.Size), age, strings.Join(i.Boxes, ","), origin}
}
