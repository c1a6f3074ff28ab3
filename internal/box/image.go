package box

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"paddock/internal/driver"
	"paddock/internal/recipe"
	"paddock/internal/state"
)

// A bootImage is a root filesystem with the settings that it brings.
type bootImage struct {
	driver.Image
	name string // starts the instance's name
	env  []string
	user string
}

// stagedSettings is a staged image's image.json.
type stagedSettings struct {
	Env  []string `json:"env"`
	User string   `json:"user"`
}

func (e *Engine) checkImage(p *Plan) error {
	_, err := e.imageFor(context.Background(), p)
	return err
}

// imageFor finds a plan's image. One staged under a bundled name comes first.
func (e *Engine) imageFor(_ context.Context, p *Plan) (bootImage, error) {
	name := p.Image.Name
	if name == "" {
		return bootImage{}, errors.New("building a Dockerfile is not supported: stage the image and give its name")
	}
	dir := filepath.Join(e.Dir, "images", name)
	rootfs := filepath.Join(dir, "rootfs")
	if info, err := os.Stat(rootfs); err != nil || !info.IsDir() || filepath.Base(dir) != name {
		if name == recipe.ShellImage {
			return bootImage{Image: driver.Image{Host: true}, name: name}, nil
		}
		return bootImage{}, fmt.Errorf("no image %q: use %s, or stage one at %s", name, recipe.ShellImage, rootfs)
	}
	settings, err := state.ReadJSON[stagedSettings](filepath.Join(dir, "image.json"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return bootImage{}, err
	}
	return bootImage{driver.Image{Layers: []string{rootfs}}, name, settings.Env, settings.User}, nil
}
