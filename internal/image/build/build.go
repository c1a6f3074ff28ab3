// Package build makes images from Dockerfiles. It works out every step's key
// each time and runs only the steps that the store lacks, so checking an image
// and building it are one and the same.
package build

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"paddock/internal/image"
	"paddock/internal/image/layer"
	"paddock/internal/image/origin"
	"paddock/internal/sys/environ"
)

// A Request is one image to build. Its paths are absolute and approved.
type Request struct {
	Name       string // what listings call the image
	Dockerfile string
	Context    string
	Target     string // a stage; empty is the last
	Args       map[string]string
	// Secrets give the values for RUN --mount=type=secret, by ID.
	Secrets map[string]func() ([]byte, error)
	Pull    bool // ask registries for newer base images
	NoCache bool // run every step again

	// Origin is the file that a generated Dockerfile was made from, and stands for it in listings.
	Origin string
	// Base is the image that the argument BaseArg names.
	Base *image.Image
}

// BaseArg is the argument by which a generated Dockerfile names the image that it adds to.
const BaseArg = "PADDOCK_BASE"

// A builder is one Request under way.
type builder struct {
	Request
	store   *image.Store
	runner  Runner
	file    *dockerfile
	globals []string // the ARGs before the first FROM, as NAME=value
	stages  map[int]*stage
	pulled  map[string]image.Image
	context func() (layer.Source, error)
	// A builder that is rehearsing follows the instructions, and runs no step.
	rehearsing, rehearsed bool
}

// Image returns the image of a request, up to date with all its inputs.
func Image(ctx context.Context, store *image.Store, runner Runner, request Request) (image.Image, error) {
	file, err := readDockerfile(request.Dockerfile)
	if err != nil {
		return image.Image{}, err
	}
	file.origin = request.Origin
	b := &builder{Request: request, store: store, runner: runner, file: file, stages: map[int]*stage{}, pulled: map[string]image.Image{}}
	if b.Base != nil {
		b.Args, b.pulled["base"] = with(b.Args, BaseArg, "base"), *b.Base
	}
	b.context = sync.OnceValues(b.contextFolder)
	final, err := b.build(ctx)
	if ctx.Err() != nil {
		return image.Image{}, ctx.Err()
	} else if err != nil {
		return image.Image{}, err
	}
	key := image.Key(b.Name, b.Dockerfile, b.Context)
	if b.Origin != "" {
		key = image.Key(b.Name, b.Origin)
	}
	return store.Remember(ctx, key, image.Image{Name: b.Name, Kind: image.Built, Origin: cmp.Or(b.Origin, b.Dockerfile), Layers: final.layers, Config: final.config})
}

func (b *builder) build(ctx context.Context) (*stage, error) {
	if err := b.declareGlobals(); err != nil {
		return nil, err
	}
	target, err := b.target()
	if err != nil {
		return nil, err
	}
	return b.stage(ctx, target)
}

// rehearse finds whatever a later line would be refused for, with its variables
// and its base's ONBUILD lines. A build that has no step to run is spared it.
func (b *builder) rehearse(ctx context.Context) error {
	if b.rehearsed {
		return nil
	}
	b.rehearsed = true
	// Following a command changes it, so the rehearsal has a copy of its own.
	file, err := parseDockerfile(b.file.path, b.file.text)
	if err != nil {
		return err
	}
	file.origin = b.Origin
	rehearsal := *b
	rehearsal.file, rehearsal.globals, rehearsal.stages, rehearsal.rehearsing = file, nil, map[int]*stage{}, true
	_, err = rehearsal.build(ctx)
	return err
}

func (b *builder) target() (int, error) {
	if b.Target == "" {
		return len(b.file.stages) - 1, nil
	}
	if index, ok := instructions.HasStage(b.file.stages, b.Target); ok {
		return index, nil
	}
	var names []string
	for _, stage := range b.file.stages {
		if stage.Name != "" {
			names = append(names, stage.Name)
		}
	}
	return 0, fmt.Errorf("%s has no stage %q (known: %s)", b.Dockerfile, b.Target, strings.Join(names, ", "))
}

func (b *builder) declareGlobals() error {
	for _, prefix := range []string{"BUILD", "TARGET"} {
		b.globals = append(b.globals, prefix+"PLATFORM="+platform, prefix+"OS=linux", prefix+"ARCH="+runtime.GOARCH, prefix+"VARIANT=")
	}
	for _, command := range b.file.globals {
		var err error
		if b.globals, err = b.declare(&command, b.globals, nil); err != nil {
			return b.file.at(command.Location(), err)
		}
	}
	return nil
}

const platform = "linux/" + runtime.GOARCH

// declare adds an ARG line to args. A value comes from the request, the line,
// or the ARGs before the first FROM, in that order.
func (b *builder) declare(command *instructions.ArgCommand, args, env []string) ([]string, error) {
	for _, arg := range command.Args {
		value, found := b.Args[arg.Key]
		switch {
		case found:
		case arg.Value != nil:
			var err error
			if value, err = b.file.expand(*arg.Value, slices.Concat(args, env)); err != nil {
				return nil, err
			}
		default:
			if value, found = environ.Lookup(b.globals, arg.Key); !found {
				continue
			}
		}
		args = set(args, arg.Key, value)
	}
	return args, nil
}

// proxyArgs reach every RUN without an ARG line, and stay out of its key.
func (b *builder) proxyArgs() (env []string) {
	for _, name := range slices.Sorted(maps.Keys(b.Args)) {
		if slices.Contains([]string{"http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"}, strings.ToLower(name)) {
			env = append(env, name+"="+b.Args[name])
		}
	}
	return env
}

// stage builds a stage the first time that something needs it.
func (b *builder) stage(ctx context.Context, index int) (*stage, error) {
	source := &b.file.stages[index]
	if built, begun := b.stages[index]; built != nil {
		return built, nil
	} else if begun {
		return nil, fmt.Errorf("the stage on line %d depends on itself", source.Location[0].Start.Line)
	}
	b.stages[index] = nil
	for _, command := range source.Commands {
		if err := checkSupported(command); err != nil {
			return nil, b.file.at(command.Location(), err)
		}
	}
	s, err := b.from(ctx, index)
	if err == nil {
		err = s.runTriggers(ctx)
	}
	if err != nil {
		return nil, b.file.at(source.Location, err)
	}
	for i, command := range source.Commands {
		s.position = strings.TrimSpace(fmt.Sprintf("%s %d/%d", source.Name, i+2, len(source.Commands)+1))
		if err := s.follow(ctx, command); err != nil {
			return nil, b.file.at(command.Location(), err)
		}
	}
	b.stages[index] = s
	return s, nil
}

// from starts a stage on an earlier one, on an image or on nothing.
func (b *builder) from(ctx context.Context, index int) (*stage, error) {
	source := &b.file.stages[index]
	wanted, err := b.file.expand(source.Platform, b.globals)
	if err != nil {
		return nil, err
	}
	if wanted != "" && wanted != runtime.GOARCH && !strings.HasPrefix(wanted+"/", platform+"/") {
		return nil, fmt.Errorf("FROM --platform=%s is not supported: this machine runs %s", wanted, platform)
	}
	name, err := b.file.expand(source.BaseName, b.globals)
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, fmt.Errorf("FROM %s names no image: give the ARG a default, or set it under args", source.BaseName)
	}
	if earlier, ok := instructions.HasStage(b.file.stages[:index], name); ok {
		base, err := b.stage(ctx, earlier)
		if err != nil {
			return nil, err
		}
		return b.newStage(base.key, base.layers, base.config, base.args), nil
	}
	base, err := b.baseImage(ctx, name)
	return b.newStage(image.Key(base.ID), base.Layers, base.Config, nil), err
}

// baseImage takes no archive or daemon: a Dockerfile has no say over the host.
func (b *builder) baseImage(ctx context.Context, name string) (image.Image, error) {
	if name == "scratch" {
		return image.Image{Config: image.Config{WorkingDir: "/"}}, nil
	}
	if base, ok := b.pulled[name]; ok {
		return base, nil
	}
	base, staged, err := b.stagedImage(ctx, name)
	if !staged && err == nil {
		var ref origin.Reference
		if ref, err = origin.ParseRegistry(name); err == nil {
			base, err = b.store.Pull(ctx, ref, b.Pull)
		}
	}
	b.pulled[name] = base
	return base, err
}

// layersOf resolves the --from of COPY or of a mount.
func (b *builder) layersOf(ctx context.Context, name string) (layers []string, key string, err error) {
	index, isStage := instructions.HasStage(b.file.stages, name)
	if number, err := strconv.Atoi(name); err == nil {
		index, isStage = number, true
		if number < 0 || number >= len(b.file.stages) {
			return nil, "", fmt.Errorf("there is no stage %d", number)
		}
	}
	if !isStage {
		base, err := b.baseImage(ctx, name)
		return base.Layers, base.ID, err
	}
	s, err := b.stage(ctx, index)
	if err != nil {
		return nil, "", err
	}
	return s.layers, s.key, nil
}

// set gives a variable a value, in its old place if it has one.
func set(env []string, name, value string) []string {
	env = slices.Clone(env)
	if i := slices.IndexFunc(env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") }); i >= 0 {
		env[i] = name + "=" + value
		return env
	}
	return append(env, name+"="+value)
}
