package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/driver/engine"
	"paddock/internal/image"
	"paddock/internal/image/origin"
	"paddock/internal/net/gateway"
	"paddock/internal/net/policy"
	"paddock/internal/sys/state"
)

// enginesDir has an empty file for each target that may hold images of ours.
const enginesDir = "engines"

// checkEngine refuses what a plan's container engine cannot do, before anything is made.
func (e *Engine) checkEngine(p *Plan) error {
	d, isEngine := engine.For(p.target)
	if !isEngine || !p.HasBox() {
		return nil
	}
	rules, err := p.Egress.Rules()
	spec := driver.Spec{
		Limits: p.Resources, Publish: p.Publish, Ports: make([]gateway.Forward, len(p.Ports)), Sockets: make([]driver.Socket, len(p.sockets)),
		Network: policy.Policy{Mode: rules.Mode, HostPorts: p.HostPorts, Secrets: make([]policy.Secret, len(p.secrets))},
	}
	for name := range p.Env {
		spec.Env = append(spec.Env, name+"=")
	}
	for _, s := range p.sources {
		spec.Mounts = append(spec.Mounts, driver.Mount{Target: s.target})
	}
	if _, source, _ := e.chooseImage(p); err == nil {
		err = checkEngineOrigin(d, source.reference)
	}
	if err != nil {
		return err
	}
	return d.Check(context.Background(), spec)
}

func checkEngineOrigin(d engine.Driver, reference *origin.Reference) error {
	if reference != nil && reference.Path != "" {
		return fmt.Errorf("the target %s cannot boot an image from %s: load it into the engine, and give its name", d.Name(), reference.Path)
	}
	return nil
}

// engineImage has the engine pull, build or import a plan's image.
func (e *Engine) engineImage(ctx context.Context, d engine.Driver, p *Plan, options BuildOptions) (made image.Image, err error) {
	staged, source, err := e.chooseImage(p)
	if err = cmp.Or(err, checkEngineOrigin(d, source.reference)); err != nil {
		return made, err
	}
	if e.Progress.Done != nil {
		defer e.Progress.Done()
	}
	if source.reference == nil {
		e.rememberEngine(d)
	}
	var held engine.Image
	switch output := e.Progress.Output; {
	case staged != nil:
		made = *staged
		held, err = d.Import(ctx, staged.Layers[0], output)
	case source.reference != nil && source.reference.Kind == origin.DockerDaemon:
		made = image.Image{Name: source.reference.Name, Kind: image.Pulled}
		held, err = d.Inspect(ctx, made.Name)
	case source.reference != nil:
		made = image.Image{Name: source.reference.String(), Kind: image.Pulled, Origin: source.reference.Name}
		held, err = d.Pull(ctx, strings.Replace(made.Origin, "index.docker.io/", "docker.io/", 1), options.Pull, output)
	case source.build != nil:
		b := source.build
		made = image.Image{Name: b.Name, Kind: image.Built, Origin: b.Dockerfile}
		held, err = d.Build(ctx, engine.Build{
			Dockerfile: b.Dockerfile, Context: b.Context, Target: b.Target, Args: b.Args, Secrets: b.Secrets, Pull: options.Pull, NoCache: options.NoCache,
		}, output)
	default:
		made = image.Image{Name: recipe.ShellImage, Kind: image.Bundled}
		held, err = d.Shell(ctx, options.Pull || options.NoCache, output)
	}
	if made.ID, made.Layers = strings.TrimPrefix(held.ID, "sha256:"), nil; staged == nil {
		made.Config.Env, made.Config.User = held.Config.Env, held.Config.User
	}
	e.applyContainer(&made, source)
	return made, err
}

func (e *Engine) rememberEngine(d engine.Driver) {
	if path := filepath.Join(e.Dir, enginesDir, d.Name()); !exists(path) {
		_ = state.WriteFile(path, nil) // only a prune would miss it
	}
}

// PruneEngines deletes the unused images that dabs had container engines make,
// and returns their names. An engine that fails costs a warning.
func (e *Engine) PruneEngines(ctx context.Context, dry bool) (removed []string) {
	used, _ := os.ReadDir(filepath.Join(e.Dir, enginesDir))
	for _, entry := range used {
		if d, known := engine.For(entry.Name()); known {
			names, err := d.Prune(ctx, dry)
			if removed = append(removed, names...); err != nil {
				e.Note(fmt.Sprintf("warning: the images of the target %s stay: %v", d.Name(), err))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(removed)))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}

// EnginesInUse returns the container engines of the recipes that apply here.
func (e *Engine) EnginesInUse() (drivers []engine.Driver) {
	registry, err := e.Recipes()
	if err != nil {
		return nil
	}
	for _, entry := range registry.All() {
		if d, isEngine := engine.For(chooseTarget("", entry.Target)); isEngine && !slices.Contains(drivers, d) {
			drivers = append(drivers, d)
		}
	}
	return drivers
}
