package engine

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"paddock/internal/driver"
	"paddock/internal/image"
	"paddock/internal/image/build"
	"paddock/internal/image/origin"
	"paddock/internal/sys/cgroup"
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
	Config struct {
		Env     []string
		User    string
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
	if mark := d.usedMark(request.StateDir); request.Reference == nil && !exists(mark) {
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
	made.ID, made.Layers = strings.TrimPrefix(found.ID, "sha256:"), nil
	if request.Staged == nil {
		made.Config.Env, made.Config.User = found.Config.Env, found.Config.User
	}
	return made, err
}

// OpenImage implements driver.Images.
func (d Driver) OpenImage(ctx context.Context, request driver.ImageRequest) (driver.BootImage, error) {
	made, err := d.BuildImage(ctx, request)
	return driver.BootImage{Root: driver.Image{Name: made.ID}, Name: made.Name, Config: made.Config, OpaqueUsers: true}, err
}

func tagFor(key string) string {
	return fmt.Sprintf("%s:%.12x", repository, sha256.Sum256([]byte(key)))
}

// inspect describes an image that the engine already has.
func (d Driver) inspect(ctx context.Context, name string) (inspected, error) {
	output, err := d.ask(ctx, questionPatience, "image", "inspect", name)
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
		return inspected{name, variants[0].Config.Config}, nil
	}
	return found[0].inspected, nil
}

// ensure makes an image unless the engine has it.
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
		if asking.Wait(); runtimeErr != nil || !errors.As(err, new(failure)) {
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
	add(d.program != apple, "--force-rm")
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

// importRoot makes an image of a root filesystem, again whenever a file of it changes.
func (d Driver) importRoot(ctx context.Context, root string, progress io.Writer) (inspected, error) {
	if d.program == apple {
		return inspected{}, d.refuse("a staged image")
	}
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return inspected{}, err
	}
	stamps := sha256.New()
	err = walk(root, func(path string, h *tar.Header) error {
		_, err := fmt.Fprintln(stamps, path, h.Linkname, h.Mode, h.Uid, h.Gid, h.Size, h.ModTime.UnixNano())
		return err
	})
	if err != nil {
		return inspected{}, err
	}
	tag := tagFor(string(stamps.Sum(nil)))
	return d.ensure(ctx, tag, false, func() error {
		// An engine takes a stream that stops between two files for a whole one.
		packing, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		cmd := exec.CommandContext(packing, d.program, "import", "--change", "LABEL "+imageLabel+"=1", "-", tag)
		input, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		go func() {
			if err := packRoot(input, root); err == nil {
				_ = input.Close()
			} else if !errors.Is(err, syscall.EPIPE) {
				cancel(err)
			}
		}()
		return d.work(packing, cmd, progress)
	})
}

// walk describes each file of a root filesystem. The invoking user's are root's.
func walk(root string, visit func(path string, header *tar.Header) error) error {
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.Mode()&(fs.ModeSocket|fs.ModeDevice) != 0 {
			return err
		}
		var target string
		if info.Mode()&fs.ModeSymlink != 0 {
			target, _ = os.Readlink(path)
		}
		header, err := tar.FileInfoHeader(nameless{info}, target)
		if err != nil {
			return err
		}
		if header.Name = "." + strings.TrimPrefix(path, root); header.Uid == os.Geteuid() {
			header.Uid, header.Gid = 0, 0
		}
		return visit(path, header)
	})
}

// nameless spares tar a look-up of each owner among the host's accounts.
type nameless struct{ fs.FileInfo }

func (nameless) Uname() (string, error) { return "", nil }
func (nameless) Gname() (string, error) { return "", nil }

func packRoot(to io.Writer, root string) error {
	archive := tar.NewWriter(to)
	err := walk(root, func(path string, header *tar.Header) error {
		if err := archive.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(archive, file)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

// work runs a long command. Its output shows only if it takes a while or fails,
// so that a build from the cache is silent.
func (d Driver) work(ctx context.Context, cmd *exec.Cmd, progress io.Writer) error {
	output := &heldBack{}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, time.Second
	defer time.AfterFunc(2*time.Second, func() { output.release(progress) }).Stop()
	err := cmd.Run()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return d.failed(cmd.Args[1], output.take(), err)
	}
	return nil
}

// heldBack keeps what is written until it is released.
type heldBack struct {
	mutex sync.Mutex
	held  []byte
	to    io.Writer
}

func (h *heldBack) Write(data []byte) (int, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.to != nil {
		return h.to.Write(data)
	}
	h.held = append(h.held, data...)
	return len(data), nil
}

func (h *heldBack) release(to io.Writer) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.to = to; to != nil {
		_, _ = to.Write(h.held)
		h.held = nil
	}
}

func (h *heldBack) take() string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return string(h.held)
}

// PruneImages implements driver.ImageOwner.
func (d Driver) PruneImages(ctx context.Context, stateDir string, dry bool) (removed []string, err error) {
	if !exists(d.usedMark(stateDir)) {
		return nil, nil
	}
	if d.program == apple {
		return nil, errors.New("container cannot choose images by label: use container image ls and container image rm")
	}
	// Labels are inherited, so the name must be ours too.
	listed, err := d.ask(ctx, questionPatience, "image", "ls", "--filter", "label="+imageLabel, "--format", "{{.Repository}}:{{.Tag}}")
	for name := range strings.FieldsSeq(listed) {
		if !strings.HasPrefix(name, repository+":") {
			continue
		}
		users, failure := d.ask(ctx, questionPatience, "ps", "--all", "--quiet", "--filter", "ancestor="+name)
		if failure == nil && users == "" && !dry {
			_, failure = d.ask(ctx, removalPatience, "image", "rm", name)
		}
		if err = errors.Join(err, failure); failure == nil && users == "" {
			removed = append(removed, name)
		}
	}
	if err == nil && !dry {
		// Earlier builds, which have lost their name.
		_, err = d.ask(ctx, removalPatience, "image", "prune", "--force", "--filter", "label="+imageLabel)
	}
	return removed, err
}
