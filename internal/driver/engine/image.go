package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"paddock/internal/driver"
	"paddock/internal/image"
	"paddock/internal/image/build"
	"paddock/internal/image/origin"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// The images that we built or imported have this label, and a tag in this repository.
const (
	imageLabel = "paddock.image"
	repository = "localhost/paddock"
)

// An inspected image is what we read of one that an engine holds.
type inspected struct {
	ID     string
	Name   string `json:"-"` // by which it was asked for
	Config struct {
		Env     []string
		User    string
		Labels  map[string]string
		Volumes map[string]struct{}
	}
}

// usedMark is an empty file that exists if the engine may hold images of ours.
// It spares a prune from asking engines that were never used.
func (d Driver) usedMark(stateDir string) string { return filepath.Join(stateDir, "engines", d.name) }

func (d Driver) checkOrigin(source driver.ImageSource) error {
	if source.Reference != nil && source.Reference.Path != "" {
		return fmt.Errorf("the target %s cannot boot an image from %s: load it into the engine, and give its name", d.name, source.Reference.Path)
	}
	return nil
}

// BuildImage implements driver.Images, by having the engine pull, build or import.
func (d Driver) BuildImage(ctx context.Context, request driver.ImageRequest) (made image.Image, err error) {
	if err := d.checkOrigin(request.ImageSource); err != nil {
		return made, err
	}
	if request.Progress.Done != nil {
		defer request.Progress.Done()
	}
	if mark := d.usedMark(request.StateDir); (request.Reference == nil || request.Extend != nil) && !filetree.Exists(mark) {
		_ = state.WriteFile(mark, nil) // only a prune would miss it
	}
	var found inspected
	switch reference := request.Reference; {
	case request.Staged != nil:
		made = *request.Staged
		found, err = d.importRoot(ctx, made.Layers[0], request.Progress.Output)
	case reference != nil && reference.Kind == origin.DockerDaemon:
		made = image.Image{Name: reference.Name, Kind: image.Pulled}
		found, err = d.inspect(ctx, made.Name)
	case reference != nil:
		made = image.Image{Name: reference.String(), Kind: image.Pulled, Origin: reference.Name}
		found, err = d.pull(ctx, request)
	case request.Build != nil:
		made = image.Image{Name: request.Build.Name, Kind: image.Built, Origin: request.Build.Dockerfile}
		found, err = d.buildDockerfile(ctx, request)
	default:
		made = image.Image{Name: driver.ShellImage, Kind: image.Bundled}
		found, err = d.buildShell(ctx, request)
	}
	if err == nil && request.Extend != nil {
		found, err = d.extend(ctx, request, found, &made)
	}
	made.ID, made.Layers = strings.TrimPrefix(found.ID, "sha256:"), nil
	if request.Staged == nil {
		made.Config.Env, made.Config.User = found.Config.Env, found.Config.User
		made.Config.Labels = found.Config.Labels
	}
	return made, err
}

func (d Driver) OpenImage(ctx context.Context, request driver.ImageRequest) (driver.BootImage, error) {
	made, err := d.BuildImage(ctx, request)
	return driver.BootImage{Root: driver.Image{Name: made.ID}, Name: made.Name, Config: made.Config, OpaqueUsers: true}, err
}

func tagFor(key string) string {
	return fmt.Sprintf("%s:%.12x", repository, sha256.Sum256([]byte(key)))
}

// inspect describes an image that the engine already has.
func (d Driver) inspect(ctx context.Context, name string) (inspected, error) {
	output, err := d.ask(ctx, queryTimeout, "image", "inspect", name)
	if err != nil {
		return inspected{}, err
	}
	var found []struct {
		inspected
		Variants []struct{ Config inspected } // Apple's
	}
	if err := json.Unmarshal([]byte(output), &found); err != nil || len(found) == 0 {
		return inspected{}, errors.Join(fmt.Errorf("%s did not describe the image %s", d.program, name), err)
	}
	if variants := found[0].Variants; len(variants) > 0 {
		return inspected{name, name, variants[0].Config.Config}, nil
	}
	found[0].Name = name
	return found[0].inspected, nil
}

// ensure makes an image unless the engine has it, or always if again is set.
func (d Driver) ensure(ctx context.Context, name string, again bool, create func() error) (inspected, error) {
	probe := sync.OnceValue(func() error {
		_, err := d.probe(ctx, cgroup.Limits{})
		return err
	})
	if !again {
		// Each question takes a while, so the two overlap.
		var runtimeErr error
		var asking sync.WaitGroup
		if d.runtime != "" {
			asking.Go(func() { runtimeErr = probe() })
		}
		image, err := d.inspect(ctx, name)
		asking.Wait()
		if runtimeErr != nil || !errors.As(err, new(failure)) {
			return image, cmp.Or(runtimeErr, err)
		}
	}
	// A missing image and a missing engine fail alike.
	if err := probe(); err != nil {
		return inspected{}, err
	}
	if err := create(); err != nil {
		return inspected{}, err
	}
	return d.inspect(ctx, name)
}

// pull has the engine fetch an image, with its own credentials.
func (d Driver) pull(ctx context.Context, request driver.ImageRequest) (inspected, error) {
	reference := strings.Replace(request.Reference.Name, "index.docker.io/", "docker.io/", 1)
	return d.ensure(ctx, reference, request.Pull, func() error {
		if err := d.work(ctx, exec.CommandContext(ctx, d.program, "image", "pull", reference), request.Progress.Output); err != nil {
			return fmt.Errorf("pull %s: %w", reference, err)
		}
		return nil
	})
}

func (d Driver) buildShell(ctx context.Context, request driver.ImageRequest) (inspected, error) {
	tag, again := tagFor(driver.ShellDockerfile), request.Pull || request.NoCache
	return d.ensure(ctx, tag, again, func() error {
		b, err := driver.ShellBuild(request.StateDir)
		if err != nil {
			return err
		}
		b.Pull, b.NoCache = again, again
		return d.build(ctx, *b, tag, request.Progress.Output)
	})
}

// buildDockerfile always runs the builder, whose cache decides how much work that is.
func (d Driver) buildDockerfile(ctx context.Context, request driver.ImageRequest) (inspected, error) {
	b := *request.Build
	b.Pull, b.NoCache = request.Pull, request.NoCache
	tag := tagFor(fmt.Sprintf("%q %q %q %q", b.Dockerfile, b.Context, b.Target, b.Args))
	return d.ensure(ctx, tag, true, func() error { return d.build(ctx, b, tag, request.Progress.Output) })
}

// extend runs the builder only if the base or the context is new, as neither ever changes.
func (d Driver) extend(ctx context.Context, request driver.ImageRequest, base inspected, made *image.Image) (inspected, error) {
	b, err := request.Extend(image.Config{Env: base.Config.Env, User: base.Config.User, Labels: base.Config.Labels})
	if err != nil {
		return inspected{}, err
	}
	made.Name, made.Kind, made.Origin = b.Name, image.Built, b.Origin
	b.Args, b.NoCache = map[string]string{build.BaseArg: base.Name}, request.NoCache
	tag := tagFor(fmt.Sprintf("%q %q", base.ID, b.Context))
	// Apple's container tells no ID, so there the base may have changed.
	again := request.NoCache || d.program == Apple
	return d.ensure(ctx, tag, again, func() error { return d.build(ctx, b, tag, request.Progress.Output) })
}

func (d Driver) build(ctx context.Context, b build.Request, tag string, progress io.Writer) error {
	cmd := exec.CommandContext(ctx, d.program, "build", "--tag", tag, "--label", imageLabel+"=1", "--file", b.Dockerfile)
	// An attestation holds the build's time. On Docker's containerd store it is part
	// of the image, so that every build from the cache would have a new ID.
	cmd.Env = append(cmd.Environ(), "BUILDX_NO_DEFAULT_ATTESTATIONS=1")
	add := func(wanted bool, args ...string) {
		if wanted {
			cmd.Args = append(cmd.Args, args...)
		}
	}
	add(b.Target != "", "--target", b.Target)
	add(b.Pull, "--pull")
	add(b.NoCache, "--no-cache")
	add(d.program != Apple, "--force-rm")
	for _, name := range slices.Sorted(maps.Keys(b.Args)) {
		add(true, "--build-arg", name+"="+b.Args[name])
	}
	for i, id := range slices.Sorted(maps.Keys(b.Secrets)) {
		value, err := b.Secrets[id]()
		if err != nil {
			return fmt.Errorf("the build secret %s: %w", id, err)
		}
		variable := fmt.Sprint("PADDOCK_SECRET_", i)
		cmd.Env = append(cmd.Environ(), "DOCKER_BUILDKIT=1", variable+"="+string(value))
		add(true, "--secret", "id="+id+",env="+variable)
	}
	add(true, b.Context)
	return d.work(ctx, cmd, progress)
}

func (d Driver) PruneImages(ctx context.Context, stateDir string, dry bool) (removed []string, err error) {
	if !filetree.Exists(d.usedMark(stateDir)) {
		return nil, nil
	}
	if d.program == Apple {
		return nil, errors.New("container cannot choose images by label: use container image ls and container image rm")
	}
	// Labels are inherited, so the name must be ours too.
	listed, err := d.ask(ctx, queryTimeout, "image", "ls", "--filter", "label="+imageLabel, "--format", "{{.Repository}}:{{.Tag}}")
	for name := range strings.FieldsSeq(listed) {
		if !strings.HasPrefix(name, repository+":") {
			continue
		}
		users, failure := d.ask(ctx, queryTimeout, "ps", "--all", "--quiet", "--filter", "ancestor="+name)
		if failure == nil && users == "" && !dry {
			_, failure = d.ask(ctx, removalTimeout, "image", "rm", name)
		}
		err = errors.Join(err, failure)
		if failure == nil && users == "" {
			removed = append(removed, name)
		}
	}
	if err == nil && !dry {
		// Earlier builds, which have lost their name.
		_, err = d.ask(ctx, removalTimeout, "image", "prune", "--force", "--filter", "label="+imageLabel)
	}
	return removed, err
}
